"""`fuse`: fuse the detections of several detectors."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads.cli.arguments.rules import add_rule_options, describe_rule, masks_from, rule_options
from fusion_heads.cli.arguments.sources import add_sources, check_order, check_output, read_sources
from fusion_heads.data.io.detections import is_lines, write_detections
from fusion_heads.errors import InputError
from fusion_heads.late import Calibration, fuse
from fusion_heads.late.plugins import load_plugins
from fusion_heads.late.registry import DEFAULT_RULE, find_rule
from fusion_heads.structures.ground_truth import read_labels


def add_arguments(parser: ArgumentParser) -> None:
    add_sources(parser, ".json (COCO results) or .txt (KAIST lines)")
    parser.add_argument("--rule", help="default: the rule that did best on validation")
    parser.add_argument("--calibration", type=Path, help="a file from calibrate")
    parser.add_argument("--labels", type=Path, help="refuse images and categories that these labels lack")
    add_rule_options(parser)


def run(args: Namespace) -> None:
    check_output(args.out, [*args.sources, args.labels, args.calibration, args.masks])
    is_lines(args.out)
    load_plugins(args.plugin)
    calibration = Calibration.load(args.calibration) if args.calibration else None
    rule = find_rule(args.rule or (calibration.best_rule if calibration else DEFAULT_RULE))
    options = rule.options((calibration.rules.get(rule.name, {}) if calibration else {}) | rule_options(args))
    probabilities = [rule.probabilities] * len(args.sources)
    if calibration:
        check_order(args.calibration, calibration, args.sources)
        probabilities = [not source.margins for source in calibration.sources]
    truth = read_labels(args.labels) if args.labels else None
    sources = read_sources(args, truth, probabilities)

    if args.masks and not rule.masks:
        raise InputError(f"The rule {rule.name} takes no masks. Use --rule context, or leave out --masks.")
    keywords = options | rule.keywords(masks_from(args))
    fused = fuse(calibration.apply(sources) if calibration else sources, rule.name, **keywords)
    write_detections(args.out, fused)
    why = "" if args.rule else ", the rule that did best on validation"
    print(f"{args.out}: {len(fused)} detections, fused by {describe_rule(rule.name, options)}{why}.")
