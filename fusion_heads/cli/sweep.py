"""`sweep`: score a trained detector with one sensor dark, noisy or shifted."""

import json
from argparse import ArgumentParser, Namespace

from fusion_heads.cli.arguments.config import add_checkpoint, add_config, config_from


def add_arguments(parser: ArgumentParser) -> None:
    add_config(parser)
    add_checkpoint(parser)
    parser.add_argument("--split", choices=("val", "test"), default="val", help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print every score as one JSON object")


def run(args: Namespace) -> None:
    cfg = config_from(args)
    from fusion_heads.study.sweep import sweep

    results = {}
    for condition, scores in sweep(cfg, args.checkpoint, args.split):
        results[condition] = scores
        if not args.json:
            name, headline = next(iter(scores.items()))
            print(f"{condition:24} {name} {headline:5.1f}", flush=True)
    if args.json:
        print(json.dumps(results, indent=1))
