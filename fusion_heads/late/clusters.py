"""Grouping the boxes that several sources put on one object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fusion_heads.data.detections import Detections, concatenate
from fusion_heads.errors import InputError


@dataclass(frozen=True)
class Clusters:
    """M clusters, each with at most one vote from each of S sources: that source's best box in it."""

    table: Detections  # every source's rows
    votes: np.ndarray  # [M, S] rows of `table`, -1 where the source is silent
    best: np.ndarray  # [M] the row with the highest score

    @property
    def fired(self) -> np.ndarray:
        """[M, S] whether the source has a box in the cluster."""
        return self.votes >= 0

    @property
    def scores(self) -> np.ndarray:
        """[M, S] each source's score, 0 where it is silent."""
        return np.where(self.fired, self.table.scores[self.votes], 0.0)

    def fused(self, scores: np.ndarray, boxes: str = "best") -> Detections:
        """One detection per cluster, with `scores` [M] and the best vote's label.

        `boxes` keeps the `best` box, or averages the votes' boxes: a plain `mean`, weighted by `score`, or
        weighted by inverse `variance`.
        """
        kept = replace(self.table[self.best], scores=scores, posteriors=None, variances=None)
        if boxes == "best":
            return kept
        weights = self._box_weights(boxes) * self.fired[..., None]  # [M, S, 1 or 4]
        return replace(kept, boxes=(weights * self.table.boxes[self.votes]).sum(axis=1) / weights.sum(axis=1))

    def _box_weights(self, method: str) -> np.ndarray:
        if method not in ("mean", "score", "variance"):
            raise InputError(f"Unknown box fusion {method!r}. Use best, mean, score or variance.")
        if method == "mean" or not len(self.table):
            return np.ones((*self.votes.shape, 1))
        if method == "score":
            return np.maximum(self.scores, 1e-12)[..., None]
        if self.table.variances is None:
            raise InputError("Box fusion by variance needs variances from every source. Use best, mean or score.")
        return 1 / np.maximum(self.table.variances[self.votes], 1e-12)


def cluster(sources: Sequence[Detections], iou: float = 0.5, across_classes: bool = False) -> Clusters:
    """Greedy clusters in each image: the best free box takes every free box whose IoU with it is over `iou`.

    Equal scores are ordered by box, so the result does not depend on the order of rows or sources.
    """
    if not 0 <= iou <= 1:
        raise InputError(f"iou must be from 0 to 1, not {iou}.")
    table = concatenate(sources)
    source = np.repeat(np.arange(len(sources)), [len(detections) for detections in sources])
    keys = [table.image] if across_classes else [table.labels, table.image]
    order = np.lexsort([table.labels, *table.boxes.T, -table.scores, *keys])
    starts = np.ones(len(table), dtype=bool)
    starts[1:] = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0)

    leader = _leaders(table.boxes[order], starts.cumsum(), iou)
    leads = leader == np.arange(len(table))
    member_of = (leads.cumsum() - 1)[leader]
    # Rows are in order of falling score, so the first one of each cluster and source is its vote.
    slots, first = np.unique(member_of * len(sources) + source[order], return_index=True)
    votes = np.full((leads.sum(), len(sources)), -1)
    votes.flat[slots] = order[first]
    return Clusters(table, votes, order[leads])


def _leaders(boxes: np.ndarray, group: np.ndarray, iou: float) -> np.ndarray:
    """The row [N] that takes each row, for rows sorted by group and then best first.

    Every group takes its next cluster in the same pass, so the passes do not grow with the number of images.
    """
    leader = np.empty(len(boxes), dtype=np.int64)
    free = np.arange(len(boxes))
    columns = np.vstack([boxes.T, (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])])  # [5, free]
    while len(free):
        heads = np.flatnonzero(np.diff(group, prepend=-1))
        sizes = np.diff(heads, append=len(free))
        lead = np.repeat(columns[:, heads], sizes, axis=1)
        sides = (np.minimum(columns[2:4], lead[2:4]) - np.maximum(columns[:2], lead[:2])).clip(min=0)
        overlap = sides[0] * sides[1]
        left = overlap <= iou * (columns[4] + lead[4] - overlap)
        left[heads] = False
        leader[free] = np.repeat(free[heads], sizes)
        free, group, columns = free[left], group[left], columns.compress(left, axis=1)
    return leader
