"""`eval`: score detections."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np

from fusion_heads.cli.arguments.labels import add_labels, add_trust
from fusion_heads.cli.arguments.sensors import add_sensors, registrations
from fusion_heads.cli.arguments.sources import add_classes, check_output, lists_by_source
from fusion_heads.data.io.detections import read_detections
from fusion_heads.errors import InputError
from fusion_heads.metrics import Difference, Labels, Metric, compare, read_labels
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.mismatch import Reference


def add_arguments(parser: ArgumentParser) -> None:
    add_labels(parser, None)
    parser.add_argument("detections", type=Path, help="a file, or a folder of YOLO predictions")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--plot", type=Path, help="draw the miss-rate curve to a .png, .svg or .pdf")
    parser.add_argument("--against", type=Path, help="other detections: give the difference and its 95%% interval")
    parser.add_argument("--block", type=int, help="resample runs of this many frames; default: videos, or runs of 10")
    add_classes(parser)
    add_sensors(parser)
    add_trust(parser)


def run(args: Namespace) -> None:
    if args.plot:
        if args.metric != "miss-rate":
            raise InputError("--plot draws the miss-rate curve. Use it with --metric miss-rate.")
        check_output(args.plot, [args.labels, args.detections, args.against], "--plot")
    metric = Metric(args.metric, args.setting, args.cap)
    truth = read_labels(args.labels)
    paths = [path for path in (args.detections, args.against) if path]
    classes = lists_by_source("--classes", args.classes, paths)
    sensors = registrations(args, paths)
    results = {
        str(path): read_detections(
            path, truth, trust=args.trust, classes=classes.get(path), registration=sensors.get(path)
        )
        for path in paths
    }
    detections = results[str(args.detections)]
    scores = metric.score(truth, detections)
    for path, result in results.items():
        for warning in _warnings(metric, truth, result):
            print(f"warning: {path}: {warning}", file=sys.stderr)
    difference = None
    if args.against:
        difference = compare(metric, truth, detections, results[str(args.against)], args.block)
    if args.plot:
        from fusion_heads.visualization.curves import plot_miss_rate  # Matplotlib is slow to import

        plot_miss_rate(args.plot, truth, results, args.setting)

    if args.json:
        print(json.dumps(scores | {"difference": asdict(difference)} if difference else scores))
        return
    print(metric.protocol.title)
    for key, value in scores.items():
        print(f"  {value:6.2f}  {key}")
    if difference:
        print(
            f"Against {args.against}: {difference.value:+.2f}, 95% interval {difference.low:+.2f} to "
            f"{difference.high:+.2f} over {difference.units} resampled units: {_verdict(metric, difference)}."
        )


def _warnings(metric: Metric, truth: Labels, detections: Detections) -> Iterator[str]:
    """What makes a score lower than its detector deserves, where that is no reason to refuse the file."""
    if detections.seen is not None and len(detections.seen) < len(truth.images):
        yield (
            f"Its detector saw {len(detections.seen)} of the {len(truth.images)} frames, and the rest count as missed. "
            "Is it for another split, or a part of this one?"
        )
    if cut := metric.cap_warning(truth, detections):
        yield f"{cut} Raise --cap to score them all."
    if not len(detections):
        return
    if not np.isin(detections.labels, truth.labels).any():
        yield "Every detection is in a category with no object. Does the file count classes from another start?"
        return
    reference = Reference.of_labels(truth)
    best = detections[reference.best_rows(detections)]
    if not reference.fits(best.image, best.boxes).any():
        yield f"None of its {len(best)} best boxes fits a label. Check its frames and its coordinates."


def _verdict(metric: Metric, difference: Difference) -> str:
    if difference.tie:
        return "a tie"
    return "better" if (difference.value < 0) == metric.lower_is_better else "worse"
