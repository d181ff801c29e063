"""KAIST lines: `frame,x,y,w,h,score`. Frames count from 1; until they are joined, frame n has the image id n - 1."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fusion_heads.data.io.text import read_rows
from fusion_heads.errors import InputError
from fusion_heads.files import replacing
from fusion_heads.structures.boxes import from_xywh, to_xywh
from fusion_heads.structures.detections import Detections, as_numbers
from fusion_heads.structures.groups import distinct, index_in
from fusion_heads.structures.readings import line_frames
from fusion_heads.structures.refusals import TRUST

PERSON = 1
LAYOUT = re.compile(rb"\d+,(-?\d+\.\d{4},){4}[-+.e\d]+\r?\n")
_BATCH = 100_000


def read(path: Path, trust: bool) -> tuple[Detections, Callable[[int], str]]:
    """The detections, and a function that names a row's place in the file."""
    values, lines = read_rows(path, ("frame", "x", "y", "w", "h", "score"))
    sized = values[:, 1:5]
    if not trust and (sized % 1).any() and ((sized >= 0) & (sized <= 1)).all():
        raise InputError(
            f"{path}: looks like YOLO predictions (class cx cy w h score), as its boxes are fractions of the image. "
            f"KAIST lines are frame,x,y,w,h,score in pixels. Give the folder that holds this file. {TRUST}"
        )
    image = image_ids(path, values[:, 0], lines)
    detections = Detections(image, from_xywh(sized), values[:, 5].copy(), np.full(len(values), PERSON))
    return detections, lambda row: f"{path}:{lines[row]}"


def image_ids(path: Path, frames: np.ndarray, lines: np.ndarray) -> np.ndarray:
    if (wrong := (frames < 1) | (frames > 2**53) | (frames % 1 != 0)).any():
        raise InputError(
            f"{path}:{lines[wrong.argmax()]}: frame {frames[wrong.argmax()]:g}, but frames are whole numbers from 1. "
            "If this file counts from 0, add 1 to every frame."
        )
    return frames.astype(np.int64) - 1


def write(path: Path, detections: Detections) -> None:
    """Lines go by frame, and within a frame in the order given."""
    if len(distinct(detections.labels)) > 1:
        raise InputError(f"{path}: KAIST lines hold one class, but these detections have more. Write .json instead.")
    values = np.column_stack([_frames(path, detections), to_xywh(detections.boxes), detections.scores])
    values = values[np.argsort(values[:, 0], kind="stable")]
    with replacing(path) as scratch, scratch.open("w") as file:
        for start in range(0, len(values), _BATCH):
            batch = values[start : start + _BATCH]
            # Scores keep every digit: fused ones crowd together near 1, and their order is the result.
            file.write("%d,%.4f,%.4f,%.4f,%.4f,%r\n" * len(batch) % tuple(batch.ravel().tolist()))


def _frames(path: Path, detections: Detections) -> np.ndarray:
    """[N] the frame numbers that reading the file against the same labels takes back to the same frames."""
    names = detections.names
    ordered = line_frames(names) if names else None
    if names is None or ordered is None:
        numbers = as_numbers(detections.image)
    elif names.whole:
        numbers = index_in(np.array(ordered), detections.image)
    else:
        numbers = None
    if numbers is None or (numbers < 0).any():
        raise InputError(
            f"{path}: KAIST lines count frames from 1, but these detections do not say where in the split their "
            "frames are. Give the split's labels as --labels, or write .json."
        )
    return numbers + 1
