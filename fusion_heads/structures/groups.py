"""Working on the detections of every image at once, as runs of rows in one array."""

from collections.abc import Iterator

import numpy as np

from fusion_heads.structures.detections import Detections

_PAIRS = 100_000  # box pairs held at a time, few enough to stay in the cache


def group_codes(detections: Detections, across_classes: bool = False) -> np.ndarray:
    """A number [N] for each row, rising with the image id, that is the same for any two boxes that could be fused.

    Groups are an image and, unless `across_classes`, a class, cut further wherever no box spans a column of pixels.
    """
    code = _small(detections.image)
    if not len(detections):
        return code
    if not across_classes:
        label = _small(detections.labels)
        code = code * (label.max() + 1) + label
    left, right = detections.boxes[:, 0], detections.boxes[:, 2]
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


def ranked(detections: Detections, group: np.ndarray) -> np.ndarray:
    """The order [N] of rows by group and then by falling score.

    Equal scores are ordered by box and label, so nothing that follows depends on the order of lines or files.
    """
    order = np.argsort(-detections.scores)
    order = order[stable_order(group[order])]
    scores, codes = detections.scores[order], group[order]
    same = np.flatnonzero((scores[1:] == scores[:-1]) & (codes[1:] == codes[:-1]))
    if len(same):
        is_tied = np.zeros(len(order), dtype=bool)
        is_tied[same] = is_tied[same + 1] = True
        tied = np.flatnonzero(is_tied)
        rows = order[tied]
        order[tied] = rows[np.lexsort([detections.labels[rows], *detections.boxes[rows].T, -scores[tied], codes[tied]])]
    return order


def stable_order(codes: np.ndarray) -> np.ndarray:
    """A stable argsort of whole numbers from 0. NumPy sorts 16-bit keys by radix, far faster than wider ones."""
    highest = int(codes.max(initial=0))
    order = np.argsort(codes.astype(np.uint8 if highest < 2**8 else np.uint16), kind="stable")
    for shift in range(16, highest.bit_length(), 16):
        order = order[np.argsort((codes[order] >> shift).astype(np.uint16), kind="stable")]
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


def index_in(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[N] the place of each value among the `known` ones, or -1. Numbers are compared with text as text."""
    if not len(known):
        return np.full(len(values), -1)
    if (known.dtype.kind == "U") != (values.dtype.kind == "U"):
        known, values = known.astype(str), values.astype(str)
    if known.dtype.kind == values.dtype.kind == "i" and (np.diff(known) == 1).all():  # the usual case needs no search
        return np.where((values >= known[0]) & (values <= known[-1]), values - known[0], -1)
    starts, lengths = runs(values)
    values, order = values[starts], np.argsort(known)
    index = order[np.searchsorted(known, values, sorter=order).clip(max=len(known) - 1)]
    return np.where(known[index] == values, index, -1).repeat(lengths)


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique`, made quick for values that come in runs, as the rows of an image do."""
    values = np.sort(values[runs(values)[0]])
    return values[runs(values)[0]]


def pairs(group: np.ndarray, other_group: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of indices (i, j) with `group[i] == other_group[j]`, by i and then by j."""
    order = np.argsort(other_group, kind="stable")
    other_group = other_group[order]
    starts, lengths = runs(group)
    first = other_group.searchsorted(group[starts], "left")
    counts = other_group.searchsorted(group[starts], "right") - first
    first, counts = first.repeat(lengths), counts.repeat(lengths)
    for start, length in zip(*runs(counts.cumsum() // _PAIRS), strict=True):
        batch = slice(start, start + length)
        yield np.arange(start, start + length).repeat(counts[batch]), order[ranges(first[batch], counts[batch])]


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
