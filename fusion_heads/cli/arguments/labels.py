"""The labels, and the metric that is scored against them."""

from argparse import ArgumentParser
from pathlib import Path


def add_labels(parser: ArgumentParser, metric: str | None) -> None:
    parser.add_argument("labels", type=Path, help="a manifest, COCO labels or KAIST's evaluation JSON")
    names = "miss-rate, voc07, voc or coco"
    parser.add_argument(
        "--metric", default=metric, required=not metric, help=f"{names}; default: %(default)s" if metric else names
    )
    parser.add_argument(
        "--setting", default="reasonable", help="the miss rate's subset of people; default: %(default)s"
    )
    parser.add_argument(
        "--cap", type=int, default=100, help="coco: detections per class and image; default: %(default)s"
    )
