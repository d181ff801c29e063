"""KAIST lines: `frame,x,y,w,h,score`. Frames count from 1, so frame n is the image with id n - 1."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from fusion_heads.data.io.text import read_rows
from fusion_heads.errors import InputError
from fusion_heads.files import replacing
from fusion_heads.structures.boxes import from_xywh, to_xywh
from fusion_heads.structures.detections import Detections, as_numbers
from fusion_heads.structures.ground_truth import Labels

PERSON = 1
_BATCH = 100_000


def read(path: Path, labels: Labels | None) -> tuple[Detections, Callable[[int], str]]:
    """The table, and a function that names a row's place in the file."""
    values, lines = read_rows(path, ("frame", "x", "y", "w", "h", "score"))
    if labels is not None and len(values) and str(labels.images[0]) != "0":
        raise InputError(
            f"{path}: KAIST lines mean image id frame - 1, but the ids in {labels.path} start at {labels.images[0]}, "
            "so the frames could be shifted. Give the detections as COCO results, with the labels' ids."
        )
    category = np.full(len(values), PERSON if labels is None or not len(values) else labels.pedestrian)
    table = Detections(image_ids(path, values[:, 0], lines), from_xywh(values[:, 1:5]), values[:, 5].copy(), category)
    return table, lambda row: f"{path}:{lines[row]}"


def image_ids(path: Path, frames: np.ndarray, lines: np.ndarray) -> np.ndarray:
    if (wrong := (frames < 1) | (frames > 2**53) | (frames % 1 != 0)).any():
        raise InputError(
            f"{path}:{lines[wrong.argmax()]}: frame {frames[wrong.argmax()]:g}, but frames are whole numbers from 1. "
            "If this file counts from 0, add 1 to every frame."
        )
    return frames.astype(np.int64) - 1


def write(path: Path, table: Detections) -> None:
    ids = as_numbers(table.image)
    if ids is None or (ids < 0).any() or len(np.unique(table.labels)) > 1:
        raise InputError(f"{path}: KAIST lines hold one class, and image ids that count from 0. Write .json instead.")
    with replacing(path) as scratch, scratch.open("w") as file:
        for start in range(0, len(table), _BATCH):
            part = table[start : start + _BATCH]
            values = np.column_stack([ids[start : start + _BATCH] + 1, to_xywh(part.boxes), part.scores])
            # Scores keep every digit: fused ones crowd together near 1, and their order is the result.
            file.write("%d,%.4f,%.4f,%.4f,%.4f,%r\n" * len(part) % tuple(values.ravel().tolist()))
