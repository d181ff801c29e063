"""`calibrate`: fit score calibration and the rules' constants on validation."""

from argparse import ArgumentParser, Namespace

from fusion_heads.cli.arguments.labels import add_labels
from fusion_heads.cli.arguments.rules import add_rule_options, describe_fusion, describe_rule, masks_from, rule_options
from fusion_heads.cli.arguments.sources import add_sources, check_output, listed_inputs, read_sources
from fusion_heads.errors import InputError
from fusion_heads.late.calibration.quality import TIGHT_IOUS
from fusion_heads.late.calibration.stored import check_replaceable
from fusion_heads.late.fitting import CalibrationResult, calibrate
from fusion_heads.late.plugins import load_installed_plugins, load_plugins
from fusion_heads.metrics import Metric, read_labels


def add_arguments(parser: ArgumentParser) -> None:
    add_labels(parser, "coco")
    add_sources(parser, "the calibration, as JSON")
    parser.add_argument("--rule", help="fit this rule alone; default: every rule")
    add_rule_options(parser)


def run(args: Namespace) -> None:
    check_output(args.out, [*listed_inputs(args), args.labels])
    check_replaceable(args.out)
    load_plugins(args.plugin)
    load_installed_plugins()
    fixed = rule_options(args)
    if fixed and not args.rule:
        raise InputError("Options belong to a rule. Name it with --rule.")
    if len(set(args.sources)) < len(args.sources):
        raise InputError("A source is given twice. Give each detector's file once.")
    labels = read_labels(args.labels)
    sources = dict(zip(map(str, args.sources), read_sources(args, labels, [False] * len(args.sources)), strict=True))
    metric = Metric(args.metric, args.setting, args.cap)
    masks = masks_from(args, labels.names)
    result = calibrate(labels, sources, metric, [args.rule] if args.rule else None, fixed, masks)
    result.calibration.save(args.out)
    _show(result, metric, len(labels.images))
    print(f"Wrote {args.out}. With it, fuse uses {describe_fusion(None, result.calibration, {})}.")


def _show(result: CalibrationResult, metric: Metric, frames: int) -> None:
    print("Calibration error (%), before -> after:")
    for name, (before, after) in result.errors.items():
        print(f"  {before:5.2f} -> {after:5.2f}  {name}")
    tight = " and ".join(f"{iou:g}" for iou in TIGHT_IOUS)
    columns = "Miss rate" if metric.lower_is_better else f"AP50, and AP at IoU {tight},"
    sample = f", on {result.frames:,} of the {frames:,} frames" if result.frames < frames else ""
    print(f"{columns} with the fitted constants{sample}; the chosen rule is first:")
    for name, score in result.scores.items():
        tight_score = f"{result.tight_scores[name]:6.2f}  " if result.tight_scores else ""
        print(f"  {score:6.2f}  {tight_score}{describe_rule(name, result.calibration.rules[name])}")
    print("The constants were chosen on these frames, so the figures are a little optimistic.")
