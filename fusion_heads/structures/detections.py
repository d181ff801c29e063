"""The detections of a whole split, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.structures.names import Names

_COLUMNS = ("image", "boxes", "scores", "labels", "posteriors", "variances")


@dataclass(frozen=True)
class Origin:
    """The file that detections were read from. They keep it until they are joined to labels or to other sources."""

    path: Path
    lines: bool = False  # KAIST lines, which count frames and have one class
    trusted: bool = False  # whether to pass the refusals that rest on a guess
    class_list: Path | None = None  # the file that names its class numbers
    fractions: bool = False  # whether the boxes are still fractions of their frames
    # The ways in which a file that numbers its classes by place may do so, the likeliest first: counting from this
    # number or, for None, with the labels' category ids.
    first_classes: tuple[int | None, ...] = (None,)


@dataclass(frozen=True, eq=False)
class Detections:
    image: np.ndarray  # [N] image ids
    boxes: np.ndarray  # [N, 4]
    scores: np.ndarray  # [N]
    labels: np.ndarray  # [N] category ids
    posteriors: np.ndarray | None = None  # [N, 1 + K]: background, then category ids 1 to K
    variances: np.ndarray | None = None  # [N, 4] of the box's coordinates, in square pixels
    seen: np.ndarray | None = None  # ids of the images that the detector was shown; None for "all of them"
    names: Names | None = None  # what the image ids and category ids stand for
    origin: Origin | None = None

    def __post_init__(self) -> None:
        for name in ("boxes", "scores", "posteriors", "variances"):
            if (column := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.asarray(column, dtype=np.float64))
        object.__setattr__(self, "boxes", self.boxes.reshape(-1, 4))
        object.__setattr__(self, "labels", np.asarray(self.labels, dtype=np.int64))
        object.__setattr__(self, "image", np.asarray(self.image, dtype=None if len(self.image) else np.int64))
        lengths = {name: len(column) for name, column in self._columns().items()}
        if len(set(lengths.values())) > 1:
            raise ValueError(f"Every column needs one entry per detection, but the lengths are {lengths}.")

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: np.ndarray | slice) -> "Detections":
        """The rows chosen by a slice, a mask or an array of indices."""
        chosen = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.arange(len(self))[rows]
        columns: dict[str, Any] = {name: column.take(chosen, axis=0) for name, column in self._columns().items()}
        return replace(self, **columns)

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.boxes).all() and np.isfinite(self.scores).all())

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: column for name in _COLUMNS if (column := getattr(self, name)) is not None}


def concatenate(parts: Sequence[Detections]) -> Detections:
    """All rows in order, of parts on one numbering. An optional column survives only if every part with rows has it."""
    filled = [part for part in parts if len(part)] or parts[:1]
    if len({part.posteriors.shape[1] for part in filled if part.posteriors is not None}) > 1:
        raise InputError("The sources' posteriors have different numbers of classes. Fuse detectors of one class list.")
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in filled])
        for name in _COLUMNS
        if all(getattr(part, name) is not None for part in filled)
    }
    lists = [part.seen for part in parts if part.seen is not None]
    seen = np.unique(np.concatenate(lists)) if len(lists) == len(parts) else None
    return Detections(**columns, seen=seen, names=parts[0].names)


def outside_0_to_1(scores: np.ndarray) -> np.ndarray:
    """[N] whether each score cannot be a probability."""
    return (scores < 0) | (scores > 1)


def as_numbers(ids: np.ndarray) -> np.ndarray | None:
    """Image ids as integers, also where they are stored as text such as "7"; None if any is other text."""
    if ids.dtype.kind in "iu":
        return ids
    try:
        numbers = ids.astype(np.int64)
    except (ValueError, OverflowError):
        return None
    return numbers if (numbers.astype(ids.dtype) == ids).all() else None
