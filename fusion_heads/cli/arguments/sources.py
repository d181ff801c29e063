"""Reading the files of detections that a command is given, and checking them against each other."""

import itertools
import re
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion_heads.data.io.detections import is_lines, read_detections
from fusion_heads.data.io.detections.kaist_lines import image_ids
from fusion_heads.data.io.detections.numbering import check_frames_agree, check_same_numbering
from fusion_heads.data.io.text import read_rows
from fusion_heads.errors import InputError
from fusion_heads.files import read_text
from fusion_heads.late import Calibration
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels


def add_sources(parser: ArgumentParser, out: str) -> None:
    parser.add_argument("sources", type=Path, nargs="+", help="a file of detections for each detector")
    parser.add_argument("--out", type=Path, required=True, help=out)
    parser.add_argument("--prior", type=float, help="bayes: the chance that a candidate is an object; default: 0.05")
    parser.add_argument("--iou", type=float, help="boxes that overlap by more are one object")
    parser.add_argument("--boxes", help="box fusion: best, mean, score or variance")
    parser.add_argument("--weights", type=float, nargs="+", help="one for each source")
    parser.add_argument("--masks", type=Path, metavar="MANIFEST", help="context: the <split>.json with the masks")
    parser.add_argument("--misalign", action="store_true", help="first shift the masks as the aerial configs do")
    parser.add_argument(
        "--seen",
        type=Path,
        nargs=2,
        action="append",
        default=[],
        metavar=("SOURCE", "LIST"),
        help="the frames that a source saw, one to a line; elsewhere it is absent, not silent",
    )


def check_output(out: Path, inputs: list[Path | None]) -> None:
    if out.resolve() in [path.resolve() for path in inputs if path]:
        raise InputError(f"--out {out} is also an input, which would be lost. Choose another name.")


def read_checked(path: Path, truth: Labels | None, probabilities: bool) -> Detections:
    table = read_detections(path, truth, probabilities)
    if truth is not None:
        check_frames_agree(path, table, truth.path, truth.images[truth.frame], truth.boxes)
    return table


def read_sources(args: Namespace, truth: Labels | None, probabilities: list[bool]) -> list[Detections]:
    sources = [read_checked(path, truth, needed) for path, needed in zip(args.sources, probabilities, strict=True)]
    for first, second in itertools.combinations(zip(args.sources, sources, strict=True), 2):
        check_same_numbering(*first, *second)
    for path, frames in args.seen:
        if path not in args.sources:
            raise InputError(f"--seen {path}: not one of the sources. Give its path as it is given there.")
        index = args.sources.index(path)
        sources[index] = _with_seen(path, sources[index], frames)
    return sources


def _with_seen(path: Path, table: Detections, frames: Path) -> Detections:
    """The list counts as its source does: frames from 1 for KAIST lines, image ids for JSON."""
    if table.image.dtype.kind == "U" or not (len(table) or is_lines(path)):
        seen = np.array([line.strip() for line in read_text(frames).splitlines() if line.strip()], dtype=str)
    else:
        values, lines = read_rows(frames, ("frame",))
        seen = image_ids(frames, values[:, 0] + (0 if is_lines(path) else 1), lines)
    if not (listed := np.isin(table.image, seen)).all():
        raise InputError(
            f"{frames}: lacks the image of detection {listed.argmin() + 1} in {path}. List every one seen."
        )
    return replace(table, seen=seen)


def check_order(path: Path, calibration: Calibration, sources: list[Path]) -> None:
    """Refuse sources whose names show that they are in another order than when the calibration was fitted."""
    fitted = [source.name for source in calibration.sources]
    words = [set(re.split(r"[\W_]+", name.casefold())) for name in [*fitted, *map(str, sources)]]
    if len(sources) == len(fitted):
        shared = np.array([[len(given & old) for old in words[: len(fitted)]] for given in words[len(fitted) :]])
        likeliest = shared.argmax(axis=1)
        if len(set(likeliest)) < len(fitted) or shared.max(axis=1).sum() == shared.trace():
            return
    raise InputError(f"{path}: was fitted on {', '.join(fitted)}. Give the same detectors' files, in that order.")
