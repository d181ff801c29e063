"""Working on the detections of every image at once, as runs of rows in one array."""

from collections.abc import Iterator

import numpy as np

from fusion_heads.data.detections import Detections


def group_codes(table: Detections, across_classes: bool = False) -> np.ndarray:
    """A number [N] for each row's image and, unless `across_classes`, its class; rising with the image id."""
    code = _small(table.image)
    if across_classes:
        return code
    label = _small(table.labels)
    return code * (label.max(initial=0) + 1) + label


def _small(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "i" and 0 <= values.min(initial=0) <= values.max(initial=0) < 2**16:
        return values.astype(np.int64)
    return np.unique(values, return_inverse=True)[1]


def ranked(table: Detections, group: np.ndarray) -> np.ndarray:
    """The order [N] of rows by group and then by falling score.

    Equal scores are ordered by box and label, so nothing that follows depends on the order of lines or files.
    """
    order = np.argsort(-table.scores)
    # NumPy sorts 16-bit keys by radix, several times faster than wider ones.
    order = order[np.argsort(group[order].astype(np.min_scalar_type(group.max(initial=0))), kind="stable")]
    scores, codes = table.scores[order], group[order]
    same = np.flatnonzero((scores[1:] == scores[:-1]) & (codes[1:] == codes[:-1]))
    if len(same):
        tied = np.union1d(same, same + 1)
        rows = order[tied]
        order[tied] = rows[np.lexsort([table.labels[rows], *table.boxes[rows].T, -scores[tied], codes[tied]])]
    return order


def runs(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and the length of each run of equal values."""
    changes = np.ones(len(group) + 1, dtype=bool)
    np.not_equal(group[1:], group[:-1], out=changes[1:-1])
    edges = changes.nonzero()[0]
    return edges[:-1], edges[1:] - edges[:-1]


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`start, start + 1, ...` for each start and length, joined."""
    return (starts - lengths.cumsum() + lengths).repeat(lengths) + np.arange(lengths.sum())


def first_maximum(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The index of the first largest value in each run. The runs are not empty, and cover `values`."""
    at = (values == np.maximum.reduceat(values, starts).repeat(lengths)).nonzero()[0]
    return at[at.searchsorted(starts)]


def batches(group: np.ndarray, rows: int = 65536) -> Iterator[slice]:
    """Slices of a sorted `group` with about `rows` rows and no run cut, which bounds the memory of a pass."""
    start = 0
    while start < len(group):
        stop = int(group.searchsorted(group[min(start + rows, len(group)) - 1], side="right"))
        yield slice(start, stop)
        start = stop
