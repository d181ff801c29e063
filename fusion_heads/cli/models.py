"""`predict`, `browse` and `sweep`."""

import json
from argparse import Namespace
from typing import Any

from fusion_heads.cli.options import key_values
from fusion_heads.errors import InputError


def run_predict(args: Namespace) -> None:
    inputs: dict[str, Any] = key_values("--input", args.input)
    from fusion_heads.models.predictor import Predictor

    predictor = Predictor(_config(args), args.checkpoint)
    found = predictor.run(inputs, args.out, None if args.no_pictures else args.threshold)
    shown = found.labels[found.scores >= args.threshold]
    counts = ", ".join(
        f"{(shown == label).sum()} {name} (id {label})" for label, name in enumerate(predictor.classes, 1)
    )
    print(f"{args.out / 'detections.json'}: with a score of {args.threshold} or more, {counts}")
    if not args.no_pictures:
        print(f"Pictures: {args.out / 'pictures'}")


def run_browse(args: Namespace) -> None:
    if args.count < 1:
        raise InputError("--count must be at least 1.")
    from fusion_heads.models.engine.visualization import browse

    print(f"{len(browse(_config(args), args.out, args.split, args.count))} pictures in {args.out}")


def run_sweep(args: Namespace) -> None:
    cfg = _config(args)
    from fusion_heads.study.sweep import sweep

    results = {}
    for condition, scores in sweep(cfg, args.checkpoint, args.split):
        results[condition] = scores
        if not args.json:
            name = "AP50" if "AP50" in scores else "MR/all"
            print(f"{condition:24} {name} {scores[name]:5.1f}", flush=True)
    if args.json:
        print(json.dumps(results, indent=1))


def _config(args: Namespace) -> Any:
    from fusion_heads.models.configs import read_config

    # isort: split
    from mmengine.config import DictAction

    options = key_values("--cfg-options", args.cfg_options)
    return read_config(args.config, {key: DictAction._parse_iterable(value) for key, value in options.items()})
