"""Soft suppression: a better box lowers the scores of the boxes that it overlaps."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.structures.boxes import box_iou
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.groups import batches, first_maximum, group_codes, ranked, runs

SIGMAS = (0.05, 0.1, 0.2, 0.5, 1.0)  # what calibration tries
Penalty = Callable[[np.ndarray], np.ndarray]  # from the IoU with a better box to a factor on the score


def gaussian(sigma: float) -> Penalty:
    if not sigma > 0:
        raise InputError(f"sigma must be positive, not {sigma}.")
    return lambda iou: np.exp(iou * iou / -sigma)


def linear(threshold: float) -> Penalty:
    return lambda iou: np.where(iou >= threshold, 1 - iou, 1)


def soft_nms(detections: Detections, penalty: Penalty, least: float = -1.0) -> Detections:
    """The detections with their lowered scores, by image and class. Those that fall to `least` are dropped."""
    order, scores = _lowered(detections, penalty, least)
    kept = scores > least
    return replace(detections[order[kept]], scores=scores[kept], posteriors=None)


def soft_nms_scores(detections: Detections, penalty: Penalty) -> np.ndarray:
    """Each detection's lowered score [N]."""
    order, scores = _lowered(detections, penalty, least=-1.0)
    in_place = np.empty(len(scores))
    in_place[order] = scores
    return in_place


def _lowered(detections: Detections, penalty: Penalty, least: float) -> tuple[np.ndarray, np.ndarray]:
    group = group_codes(detections)
    order = ranked(detections, group)
    boxes, scores, group = detections.boxes.take(order, axis=0), detections.scores[order], group[order]
    for rows in batches(group):
        scores[rows] = _lowered_batch(boxes[rows], scores[rows], group[rows], penalty, least)
    return order, scores


def _lowered_batch(
    boxes: np.ndarray, scores: np.ndarray, group: np.ndarray, penalty: Penalty, least: float
) -> np.ndarray:
    """Each pass settles the best free box of every group, which then lowers the scores of the rest."""
    final = np.zeros(len(scores))
    free = np.arange(len(scores))
    sides = np.ascontiguousarray(boxes.T)  # [4, free]
    while len(free):
        starts, sizes = runs(group)
        best = first_maximum(scores, starts, sizes)
        final[free[best]] = scores[best]
        iou = box_iou(sides.T, sides.take(best, axis=1).repeat(sizes, axis=1).T)
        scores = scores * penalty(iou)
        scores[best] = -np.inf
        rest = (scores > least).nonzero()[0]
        free, group, scores, sides = free[rest], group[rest], scores[rest], sides.take(rest, axis=1)
    return final
