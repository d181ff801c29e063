"""Grouping the boxes that several sources put on one object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.late.sources import Weights, presence, source_weights
from fusion_heads.structures.boxes import box_iou
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.groups import batches, group_codes, ranked, runs

BOX_FUSIONS = ("best", "mean", "score", "variance")
# What calibration tries, the same for every rule. It gives each source variances, from its errors.
IOUS = (0.3, 0.4, 0.5, 0.6, 0.7)
SEARCHED_BOXES = ("best", "score", "variance")


@dataclass(frozen=True)
class Clusters:
    """M clusters, each with at most one vote from each of S sources: that source's best box in it."""

    sources: Sequence[Detections]
    weights: np.ndarray  # [S]
    detections: Detections  # every source's rows
    votes: np.ndarray  # [M, S] rows of `detections`, -1 where the source has none
    best: np.ndarray  # [M] the row with the highest score

    @cached_property
    def fired(self) -> np.ndarray:
        """[M, S] whether the source has a box in the cluster."""
        return self.votes >= 0

    @cached_property
    def present(self) -> np.ndarray:
        """[M, S] whether the source saw the image. One that is present and did not fire is silent."""
        return presence(self.sources, self.detections.image[self.best])

    @cached_property
    def scores(self) -> np.ndarray:
        """[M, S] each source's score, 0 where it did not fire."""
        return np.where(self.fired, self.detections.scores[self.votes], 0.0)

    def fused(self, scores: np.ndarray, boxes: str = "best") -> Detections:
        """One detection per cluster, with `scores` [M] and the best vote's label.

        `boxes` keeps the `best` box, or averages the votes' boxes: a plain `mean`, weighted by `score`, or
        weighted by inverse `variance`. Source weights apply to all three.
        """
        if boxes not in BOX_FUSIONS:
            raise InputError(f"Unknown box fusion {boxes!r}. Use one of {', '.join(BOX_FUSIONS)}.")
        kept = replace(self.detections, posteriors=None, variances=None)[self.best]
        if boxes == "best":
            return replace(kept, scores=scores)
        # A lone vote keeps its box, and most clusters are lone votes.
        shared = np.flatnonzero(self.fired @ np.ones(len(self.weights)) > 1)
        if boxes == "variance" and len(self.detections) and self.detections.variances is None:
            raise InputError("Box fusion by variance needs variances from every source. Use best, mean or score.")
        if len(shared):
            votes = self.votes[shared].T  # [S, shared]
            of_source = np.where(votes >= 0, self.weights[:, None], 0)
            weights = self._box_weights(boxes, votes) * of_source[..., None]
            weighted = weights * self.detections.boxes.take(votes, axis=0)
            kept.boxes[shared] = weighted.sum(axis=0) / weights.sum(axis=0)
        if boxes == "variance":  # sides averaged with different weights can cross
            kept.boxes[:, 2:] = np.maximum(kept.boxes[:, 2:], kept.boxes[:, :2])
        return replace(kept, scores=scores)

    def _box_weights(self, method: str, votes: np.ndarray) -> np.ndarray | float:
        if method == "variance" and self.detections.variances is not None:
            return 1 / np.maximum(self.detections.variances[votes], 1e-12)
        if method == "mean":
            return 1.0
        if (self.detections.scores < 0).any():
            raise InputError("Box fusion by score needs scores of 0 or more. Use best or mean, or calibrate.")
        return np.maximum(self.detections.scores[votes], 1e-12)[..., None]


def cluster(
    sources: Sequence[Detections], iou: float = 0.5, weights: Weights = None, across_classes: bool = False
) -> Clusters:
    """Greedy clusters in each image: the best free box takes every free box whose IoU with it is over `iou`."""
    check_iou(iou)
    detections = concatenate(sources)
    source = np.arange(len(sources)).repeat([len(one) for one in sources])
    group = group_codes(detections, across_classes)
    order = ranked(detections, group)
    group = group[order]
    leader = np.empty(len(detections), dtype=np.int64)
    for rows in batches(group):
        leader[rows] = rows.start + _leaders(detections.boxes.take(order[rows], axis=0), group[rows], iou)

    leads = leader == np.arange(len(detections))
    # Rows are in order of falling score, so the first one of each cluster and source is its vote.
    cluster_of_row = (leads.cumsum() - 1)[leader]
    first = np.full(leads.sum() * len(sources), len(detections))
    np.minimum.at(first, cluster_of_row * len(sources) + source[order], np.arange(len(detections)))
    votes = np.append(order, -1)[first].reshape(-1, len(sources))
    return Clusters(sources, source_weights(weights, len(sources)), detections, votes, order[leads])


def check_iou(iou: float) -> None:
    if not 0 <= iou <= 1:
        raise InputError(f"iou must be from 0 to 1, not {iou}.")


def _leaders(boxes: np.ndarray, group: np.ndarray, iou: float) -> np.ndarray:
    """The row [N] that takes each row, for rows sorted by group and then best first.

    Every group takes its next cluster in the same pass, so the passes do not grow with the number of images.
    """
    leader = np.empty(len(boxes), dtype=np.int64)
    free = np.arange(len(boxes))
    sides = np.ascontiguousarray(boxes.T)  # [4, free]: each coordinate contiguous, which is faster
    while len(free):
        heads, sizes = runs(group)
        left = box_iou(sides.T, sides.take(heads, axis=1).repeat(sizes, axis=1).T) <= iou
        left[heads] = False
        leader[free] = free[heads].repeat(sizes)
        rest = left.nonzero()[0]
        free, group, sides = free[rest], group[rest], sides.take(rest, axis=1)
    return leader
