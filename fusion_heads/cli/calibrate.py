"""`calibrate`: fit score calibration and the rules' constants on validation."""

from argparse import ArgumentParser, Namespace

from fusion_heads.cli.arguments.labels import add_labels
from fusion_heads.cli.arguments.rules import add_rule_options, describe_rule, masks_from, rule_options
from fusion_heads.cli.arguments.sources import add_sources, check_output, read_sources
from fusion_heads.errors import InputError
from fusion_heads.late.fitting import calibrate
from fusion_heads.late.plugins import load_installed_plugins, load_plugins
from fusion_heads.metrics import Metric
from fusion_heads.structures.ground_truth import read_labels


def add_arguments(parser: ArgumentParser) -> None:
    add_labels(parser, "coco")
    add_sources(parser, "the calibration, as JSON")
    parser.add_argument("--rule", help="fit this rule alone; default: every rule")
    add_rule_options(parser)


def run(args: Namespace) -> None:
    check_output(args.out, [*args.sources, args.labels, args.masks])
    load_plugins(args.plugin)
    load_installed_plugins()
    fixed = rule_options(args)
    if fixed and not args.rule:
        raise InputError("Options belong to a rule. Name it with --rule.")
    if len(set(args.sources)) < len(args.sources):
        raise InputError("A source is given twice. Give each detector's file once.")
    truth = read_labels(args.labels)
    sources = dict(zip(map(str, args.sources), read_sources(args, truth, [False] * len(args.sources)), strict=True))
    metric = Metric(args.metric, args.setting, args.cap)
    fit = calibrate(truth, sources, metric, [args.rule] if args.rule else None, fixed, masks_from(args))
    fit.calibration.save(args.out)

    print("Calibration error (%), before -> after:")
    for name, (before, after) in fit.errors.items():
        print(f"  {before:5.2f} -> {after:5.2f}  {name}")
    print(f"{'Miss rate' if metric.lower_is_better else 'AP50'} with the fitted constants, best first:")
    for name, score in fit.scores.items():
        print(f"  {score:6.2f}  {describe_rule(name, fit.calibration.rules[name])}")
    print(f"These figures are on the data that was fitted, so they are optimistic. Wrote {args.out}.")
