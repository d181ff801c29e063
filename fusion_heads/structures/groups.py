"""Working on the detections of every image at once, as runs of rows in one array."""

from collections.abc import Iterator

import numpy as np

from fusion_heads.structures.detections import Detections


def group_codes(table: Detections, across_classes: bool = False) -> np.ndarray:
    """A number [N] for each row, rising with the image id, that is the same for any two boxes that could be fused.

    Groups are an image and, unless `across_classes`, a class, cut further wherever no box spans a column of pixels.
    """
    code = _small(table.image)
    if not len(table):
        return code
    if not across_classes:
        label = _small(table.labels)
        code = code * (label.max() + 1) + label
    left, right = table.boxes[:, 0], table.boxes[:, 2]
    low = left.min()
    scale = 0.5 / max(right.max() - low, left.max() - low, 1)  # lays the groups side by side on one line
    start, end = code + (left - low) * scale, code + (right - low) * scale
    order = np.argsort(start)
    gaps = start[order[1:]] > np.maximum.accumulate(end[order[:-1]])
    code[order] = np.append(0, gaps.cumsum())
    return code


def _small(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "i" and 0 <= values.min(initial=0) <= values.max(initial=0) < 2**16:
        return values.astype(np.int64)
    starts, lengths = runs(values)  # an image's rows are mostly together, and names are slow to sort
    return np.unique(values[starts], return_inverse=True)[1].repeat(lengths)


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


def batches(group: np.ndarray, rows: int = 16384) -> Iterator[slice]:
    """Slices of a sorted `group` with about `rows` rows and no run cut, so that a pass stays in the cache."""
    start = 0
    while start < len(group):
        stop = int(group.searchsorted(group[min(start + rows, len(group)) - 1], side="right"))
        yield slice(start, stop)
        start = stop
