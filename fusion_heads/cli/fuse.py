"""`fuse`: fuse the detections of several detectors."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from fusion_heads.cli.arguments.rules import add_rule_options, describe_fusion, masks_from, rule_options
from fusion_heads.cli.arguments.sensors import registrations
from fusion_heads.cli.arguments.sources import add_sources, check_order, check_output, listed_inputs, read_sources
from fusion_heads.data.io.detections import check_replaceable, is_folder, write_detections
from fusion_heads.errors import InputError
from fusion_heads.late import Calibration, fuse
from fusion_heads.late.plugins import load_plugins
from fusion_heads.late.registry import DEFAULT_RULE, find_rule
from fusion_heads.metrics import Labels, read_labels

_NOMINAL_SIZE = (1000, 1000)


def add_arguments(parser: ArgumentParser) -> None:
    add_sources(parser, ".json (COCO results), .txt (KAIST lines) or a folder (YOLO predictions)")
    parser.add_argument("--ultralytics", action="store_true", help="write the .json as Ultralytics' predictions.json")
    parser.add_argument("--rule", help=f"default: the calibration's choice, or {DEFAULT_RULE}")
    parser.add_argument("--calibration", type=Path, help="a file from calibrate")
    parser.add_argument("--labels", type=Path, help="join the sources to these labels, and write their ids and names")
    add_rule_options(parser)


def run(args: Namespace) -> None:
    check_output(args.out, [*listed_inputs(args), args.labels, args.calibration], folder=True)
    check_replaceable(args.out)
    load_plugins(args.plugin)
    calibration = Calibration.load(args.calibration) if args.calibration else None
    rule = find_rule(args.rule or (calibration.best_rule if calibration else DEFAULT_RULE))
    if args.masks and not rule.masks:
        raise InputError(f"The rule {rule.name} takes no masks. Use --rule context, or leave out --masks.")
    options = rule_options(args)
    description = describe_fusion(args.rule, calibration, options)
    probabilities = [rule.probabilities] * len(args.sources)
    if calibration:
        check_order(args.calibration, calibration, args.sources)
        probabilities = [not source.margins for source in calibration.sources]

    labels = _labels(args)
    # IoU is the same at every scale, so boxes that come and go as fractions need no real size.
    stays_fractions = all(map(is_folder, [*args.sources, args.out])) and not (labels or calibration)
    frame_size = _NOMINAL_SIZE if stays_fractions else None
    if args.sensor and not labels:  # the other sources, and the result, are on the rig's reference
        width, height = next(iter(registrations(args, args.sources).values()))["frame"]
        frame_size = (width, height)
    sources = read_sources(args, labels, probabilities, frame_size)
    masks = masks_from(args, sources[0].names)
    fused = fuse(sources, args.rule, calibration, masks, **options)
    write_detections(args.out, fused, labels, frame_size, args.ultralytics)
    print(f"{args.out}: {len(fused)} detections, fused by {description}.")


def _labels(args: Namespace) -> Labels | None:
    """Masks go by the ids of their manifest, so that stands in where no labels are given."""
    if args.labels:
        return read_labels(args.labels)
    if not args.masks or args.masks.is_dir():
        return None
    from fusion_heads.data.manifest import load_manifest  # pydantic is slow to import

    return read_labels(load_manifest(args.masks.parent, args.masks.stem.removesuffix(".scenes")).labels_path)
