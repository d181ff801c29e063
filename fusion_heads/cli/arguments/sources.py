"""The files of detections that a command is given, and the file that it writes."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fusion_heads.cli.arguments.labels import add_trust
from fusion_heads.cli.arguments.sensors import add_sensors, registrations
from fusion_heads.data.io.detections import read_detections
from fusion_heads.errors import InputError
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.join import aligned

if TYPE_CHECKING:
    from fusion_heads.late import Calibration


def add_sources(parser: ArgumentParser, out: str) -> None:
    parser.add_argument("sources", type=Path, nargs="+", help="each detector's file, or folder of YOLO predictions")
    parser.add_argument("--out", type=Path, required=True, help=out)
    parser.add_argument("--prior", type=float, help="bayes: the chance that a candidate is an object; default: 0.05")
    parser.add_argument("--iou", type=float, help="boxes that overlap by more are one object")
    parser.add_argument("--boxes", help="box fusion: best, mean, score or variance")
    parser.add_argument("--weights", type=float, nargs="+", help="one for each source")
    parser.add_argument("--masks", type=Path, help="context: a folder of masks, or the <split>.json that has them")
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
    add_classes(parser)
    add_sensors(parser)
    add_trust(parser)


def add_classes(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--classes",
        type=Path,
        nargs=2,
        action="append",
        default=[],
        metavar=("SOURCE", "LIST"),
        help="the data.yaml or classes.txt of a YOLO folder or predictions.json; default: the labels' classes",
    )


def lists_by_source(flag: str, given: list[list[Path]], sources: list[Path]) -> dict[Path, Path]:
    """What `--seen` or `--classes` gives."""
    for source, _ in given:
        if source not in sources:
            raise InputError(f"{flag} {source}: not one of the sources. Give its path as it is given there.")
    return {source: listed for source, listed in given}


def listed_inputs(args: Namespace) -> list[Path | None]:
    """The files that `add_sources` and `add_rule_options` name."""
    lists = [listed for _, listed in (*args.seen, *args.classes)]
    return [*args.sources, *lists, args.rig, args.masks, *map(Path, args.plugin)]


def check_output(out: Path, inputs: Iterable[Path | None], flag: str = "--out", folder: bool = False) -> None:
    """`folder` says that the output may be one."""
    inputs = list(inputs)
    if out.is_dir() and not folder:
        raise InputError(f"{flag} {out} is a folder. Name a file.")
    if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{flag} {out} is also an input, which would be lost. Choose another name.")
    if out.is_dir() and any(path and out.resolve() in path.resolve().parents for path in inputs):
        raise InputError(f"{flag} {out} is a folder that holds an input. Choose another name.")


def read_sources(
    args: Namespace, truth: Labels | None, probabilities: list[bool], frame_size: tuple[int, int] | None = None
) -> list[Detections]:
    """The sources on one numbering: that of the labels, if there are any."""
    seen = lists_by_source("--seen", args.seen, args.sources)
    classes = lists_by_source("--classes", args.classes, args.sources)
    sensors = registrations(args, args.sources)
    sources = [
        read_detections(
            path, truth, needed, args.trust, seen.get(path), classes.get(path), frame_size, sensors.get(path)
        )
        for path, needed in zip(args.sources, probabilities, strict=True)
    ]
    return aligned(sources)


def check_order(path: Path, calibration: "Calibration", sources: list[Path]) -> None:
    """Refuse sources whose names show that they are in another order than when the calibration was fitted."""
    fitted = [source.name for source in calibration.sources]
    words = [set(re.split(r"[\W_]+", name.casefold())) for name in [*fitted, *map(str, sources)]]
    if len(sources) == len(fitted):
        shared = np.array([[len(given & old) for old in words[: len(fitted)]] for given in words[len(fitted) :]])
        likeliest = shared.argmax(axis=1)
        if len(set(likeliest)) < len(fitted) or shared.max(axis=1).sum() == shared.trace():
            return
    raise InputError(f"{path}: was fitted on {', '.join(fitted)}. Give the same detectors' files, in that order.")
