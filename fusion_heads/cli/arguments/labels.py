"""The labels, and the metric that is scored against them."""

from argparse import ArgumentParser
from pathlib import Path

from fusion_heads.metrics import METRICS


def add_labels(parser: ArgumentParser, metric: str | None) -> None:
    """`metric` is the default, or None if the user must choose."""
    parser.add_argument("labels", type=Path, help="a manifest, COCO labels or KAIST's evaluation JSON")
    names = ", ".join(METRICS)
    if metric:
        parser.add_argument("--metric", default=metric, help=f"{names}; default: %(default)s")
    else:
        parser.add_argument("--metric", required=True, help=names)
    parser.add_argument(
        "--setting", default="reasonable", help="the miss rate's subset of people; default: %(default)s"
    )
    parser.add_argument(
        "--cap", type=int, default=100, help="coco: detections per class and image; default: %(default)s"
    )


def add_trust(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--trust", action="store_true", help="take detections that seem to be of other frames, classes or coordinates"
    )
