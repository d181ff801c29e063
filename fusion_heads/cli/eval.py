"""`eval`: score detections."""

import json
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from fusion_heads.cli.arguments.labels import add_labels
from fusion_heads.cli.arguments.sources import read_checked
from fusion_heads.errors import InputError
from fusion_heads.metrics import Metric, compare, read_labels


def add_arguments(parser: ArgumentParser) -> None:
    add_labels(parser, None)
    parser.add_argument("detections", type=Path)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--plot", type=Path, help="draw the miss-rate curve to a .png, .svg or .pdf")
    parser.add_argument("--against", type=Path, help="other detections: give the difference and its 95%% interval")
    parser.add_argument("--block", type=int, help="resample runs of this many frames; default: videos, or frames")


def run(args: Namespace) -> None:
    if args.plot and args.metric != "miss-rate":
        raise InputError("--plot draws the miss-rate curve. Use it with --metric miss-rate.")
    metric, truth = Metric(args.metric, args.setting, args.cap), read_labels(args.labels)
    results = {str(path): read_checked(path, truth, False) for path in (args.detections, args.against) if path}
    table = results[str(args.detections)]
    scores = metric.score(truth, table)
    if table.seen is not None and len(table.seen) < len(truth.images):
        note = f"its detector saw {len(table.seen)} of the {len(truth.images)} frames, and the rest count as missed"
        print(f"warning: {args.detections}: {note}. Is it for another split?", file=sys.stderr)
    gap = compare(metric, truth, table, results[str(args.against)], args.block) if args.against else None
    if args.plot:
        from fusion_heads.visualization.curves import plot_miss_rate  # Matplotlib is slow to import

        plot_miss_rate(args.plot, truth, results, args.setting)

    if args.json:
        print(json.dumps(scores | ({"difference": asdict(gap)} if gap else {})))
        return
    print(f"Log-average miss rate (%), {args.setting} setting" if metric.lower_is_better else f"{args.metric} AP (%)")
    for key, value in scores.items():
        print(f"  {value:6.2f}  {key}")
    if gap:
        verdict = "a tie" if gap.tie else "better" if (gap.value < 0) == metric.lower_is_better else "worse"
        print(
            f"Against {args.against}: {gap.value:+.2f}, 95% interval {gap.low:+.2f} to {gap.high:+.2f} "
            f"over {gap.units} resampled units: {verdict}."
        )
