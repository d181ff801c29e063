"""`fuse`, `calibrate` and `check-rule`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from fusion_heads.cli.sources import check_order, read_sources
from fusion_heads.data.io.detections import is_lines, write_detections
from fusion_heads.errors import InputError
from fusion_heads.late import Calibration, check_rule, fuse
from fusion_heads.late.fitting import calibrate
from fusion_heads.late.plugins import load_installed_plugins, load_plugins
from fusion_heads.late.registry import DEFAULT_RULE, find_rule
from fusion_heads.metrics import Metric
from fusion_heads.structures.ground_truth import read_labels


def run_fuse(args: Namespace) -> None:
    _check_output(args.out, [*args.sources, args.labels, args.calibration, args.masks])
    is_lines(args.out)
    load_plugins(args.plugin)
    calibration = Calibration.load(args.calibration) if args.calibration else None
    rule = find_rule(args.rule or (calibration.best_rule if calibration else DEFAULT_RULE))
    options = rule.options((calibration.rules.get(rule.name, {}) if calibration else {}) | _options(args))
    probabilities = [rule.probabilities] * len(args.sources)
    if calibration:
        check_order(args.calibration, calibration, args.sources)
        probabilities = [not source.margins for source in calibration.sources]
    truth = read_labels(args.labels) if args.labels else None
    sources = read_sources(args, truth, probabilities)

    if args.masks and not rule.masks:
        raise InputError(f"The rule {rule.name} takes no masks. Use --rule context, or leave out --masks.")
    keywords = options | rule.keywords(_masks(args))
    fused = fuse(calibration.apply(sources) if calibration else sources, rule.name, **keywords)
    write_detections(args.out, fused)
    why = "" if args.rule else ", the rule that did best on validation"
    print(f"{args.out}: {len(fused)} detections, fused by {_described(rule.name, options)}{why}.")


def run_calibrate(args: Namespace) -> None:
    _check_output(args.out, [*args.sources, args.labels, args.masks])
    load_plugins(args.plugin)
    load_installed_plugins()
    fixed = _options(args)
    if fixed and not args.rule:
        raise InputError("Options belong to a rule. Name it with --rule.")
    if len(set(args.sources)) < len(args.sources):
        raise InputError("A source is given twice. Give each detector's file once.")
    truth = read_labels(args.labels)
    sources = dict(zip(map(str, args.sources), read_sources(args, truth, [False] * len(args.sources)), strict=True))
    metric = Metric(args.metric, args.setting, args.cap)
    fit = calibrate(truth, sources, metric, [args.rule] if args.rule else None, fixed, _masks(args))
    fit.calibration.save(args.out)

    print("Calibration error (%), before -> after:")
    for name, (before, after) in fit.errors.items():
        print(f"  {before:5.2f} -> {after:5.2f}  {name}")
    print(f"{'Miss rate' if metric.lower_is_better else 'AP50'} with the fitted constants, best first:")
    for name, score in fit.scores.items():
        print(f"  {score:6.2f}  {_described(name, fit.calibration.rules[name])}")
    print(f"These figures are on the data that was fitted, so they are optimistic. Wrote {args.out}.")


def run_check_rule(args: Namespace) -> None:
    load_plugins(args.plugin)
    outcomes = check_rule(args.rule, **_options(args))
    for promise, fault in outcomes.items():
        print(f"FAILED  {promise}: {fault}" if fault else f"ok      {promise}")
    if any(outcomes.values()):
        raise InputError(f"Rule {args.rule!r} breaks its contract.")


def _masks(args: Namespace) -> Any:
    if not args.masks:
        if args.misalign:
            raise InputError("--misalign needs --masks.")
        return None
    from fusion_heads.maps.misalignment import Misalignment  # OpenCV is slow to import
    from fusion_heads.maps.views import read_masks

    return read_masks(args.masks, Misalignment() if args.misalign else None)


def _options(args: Namespace) -> dict[str, Any]:
    options = {key: value for key in ("prior", "iou", "boxes", "weights") if (value := vars(args).get(key)) is not None}
    for setting in args.option:
        key, _, text = setting.partition("=")
        try:
            options[key] = json.loads(text)
        except json.JSONDecodeError:
            options[key] = text
    return options


def _described(rule: str, options: dict[str, Any]) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in options.items() if value is not None)
    return f"{rule} ({settings})" if settings else rule


def _check_output(out: Path, inputs: list[Path | None]) -> None:
    if out.resolve() in [path.resolve() for path in inputs if path]:
        raise InputError(f"--out {out} is also an input, which would be lost. Choose another name.")
