"""A mixture of calibrated experts (Oksuz et al., 2024): calibrate scores to IoU, then Soft-NMS with score voting."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.late.clusters import check_iou
from fusion_heads.late.nearest import nearest_objects
from fusion_heads.late.registry import Matcher, State, rule, unfit_state
from fusion_heads.late.soft_nms import linear, soft_nms
from fusion_heads.structures.boxes import box_iou
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.groups import group_codes, pairs

_LEAST_SCORE = 0.001


@rule("mocae", one_vote=False, search={"iou": (0.3, 0.5, 0.65)})
class MixtureOfCalibratedExperts:
    """Soft-NMS is linear, from an IoU of `iou`. A box's vote falls with exp(-(1 - IoU)^2 / `sigma`)."""

    def __init__(self, iou: float = 0.3, sigma: float = 0.04) -> None:
        check_iou(iou)
        if not sigma > 0:
            raise InputError(f"sigma must be positive, not {sigma}.")
        self.iou, self.sigma = iou, sigma
        self.curves: list[np.ndarray] = []  # for each source, [2, points]: scores, and the IoU to expect at each

    def fit(self, match: Matcher, sources: Sequence[Detections]) -> None:
        """An isotonic regression for each source, shared by the classes."""
        self.curves = []
        for source in sources:
            matches = match(source)
            counted = source[matches.rows]
            _, ious = nearest_objects(matches.truth, counted)
            self.curves.append(_isotonic(counted.scores, ious))

    def __call__(self, sources: Sequence[Detections]) -> Detections:
        if len(self.curves) != len(sources):
            raise unfit_state("mocae", "it needs one curve for each source")
        calibrated = [
            replace(source, scores=np.interp(source.scores, *curve), posteriors=None, variances=None)
            for source, curve in zip(sources, self.curves, strict=True)
        ]
        pooled = concatenate(calibrated)
        kept = soft_nms(pooled, linear(self.iou), _LEAST_SCORE)
        return replace(kept, boxes=_voted(kept, pooled, self.sigma))

    def state_dict(self) -> dict[str, Any]:
        return {"curves": self.curves}

    def load_state_dict(self, state: State) -> None:
        self.curves = [np.array(curve, dtype=float).reshape(2, -1) for curve in state["curves"]]


def _isotonic(scores: np.ndarray, ious: np.ndarray) -> np.ndarray:
    """The centres [2, steps] of the rising steps that fit best. A line through them ties no scores, as steps would."""
    from scipy.optimize import isotonic_regression  # slow to import

    if not len(scores):
        return np.array([[0.0, 1.0], [0.0, 1.0]])
    levels, level, counts = np.unique(scores, return_inverse=True, return_counts=True)
    fit = isotonic_regression(np.bincount(level, ious) / counts, weights=counts)
    starts = fit.blocks[:-1]
    centres = np.add.reduceat(levels * counts, starts) / fit.weights
    return np.stack([np.r_[0, centres, 1], np.r_[0, fit.x[starts], 1]])


def _voted(kept: Detections, voters: Detections, sigma: float) -> np.ndarray:
    """Each kept box [N, 4], moved to the mean of the boxes around it. Confident and close boxes weigh most."""
    group = group_codes(concatenate([kept, voters]))
    sums, totals = np.zeros((4, len(kept))), np.zeros(len(kept))
    for own, voter in pairs(group[: len(kept)], group[len(kept) :]):
        iou = box_iou(kept.boxes.take(own, axis=0), voters.boxes.take(voter, axis=0))
        touching = np.flatnonzero(iou > 0)
        own, voter = own[touching], voter[touching]
        weight = voters.scores[voter] * np.exp(-((1 - iou[touching]) ** 2) / sigma)
        totals += np.bincount(own, weight, len(kept))
        for side in range(4):
            sums[side] += np.bincount(own, weight * voters.boxes[voter, side], len(kept))
    # A box with no area touches nothing, not even itself.
    return np.where(totals > 0, sums / np.maximum(totals, 1e-300), kept.boxes.T).T
