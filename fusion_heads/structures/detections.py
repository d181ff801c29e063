"""One columnar table for the detections of a whole split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.structures.names import Names

_COLUMNS = ("image", "boxes", "scores", "labels", "posteriors", "variances")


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
        return replace(self, **{name: column.take(chosen, axis=0) for name, column in self._columns().items()})

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.boxes).all() and np.isfinite(self.scores).all())

    def _columns(self) -> dict[str, np.ndarray]:
        return {name: column for name in _COLUMNS if (column := getattr(self, name)) is not None}


def concatenate(tables: Sequence[Detections]) -> Detections:
    """All rows in order. An optional column survives only if every table with rows has it."""
    filled = [table for table in tables if len(table)] or tables[:1]
    if len({table.posteriors.shape[1] for table in filled if table.posteriors is not None}) > 1:
        raise InputError("The sources' posteriors have different numbers of classes. Fuse detectors of one class list.")
    columns = {
        name: np.concatenate([getattr(table, name) for table in filled])
        for name in _COLUMNS
        if all(getattr(table, name) is not None for table in filled)
    }
    lists = [table.seen for table in tables if table.seen is not None]
    seen = np.unique(np.concatenate(lists)) if len(lists) == len(tables) else None
    return Detections(**columns, seen=seen, names=tables[0].names)


def outside_0_to_1(scores: np.ndarray) -> np.ndarray:
    """[N] whether each score cannot be a probability."""
    return (scores < 0) | (scores > 1)


def as_numbers(ids: np.ndarray) -> np.ndarray | None:
    """Image ids as integers, also where they are stored as text such as "7"; None if they are names."""
    if ids.dtype.kind in "iu":
        return ids
    try:
        numbers = ids.astype(np.int64)
    except (ValueError, OverflowError):
        return None
    return numbers if (numbers.astype(ids.dtype) == ids).all() else None
