"""Soft suppression: a better box lowers the scores of the boxes that it overlaps."""

from dataclasses import replace

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.structures.boxes import overlap
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.groups import batches, first_maximum, group_codes, ranked, runs

SIGMAS = (0.05, 0.1, 0.2, 0.5, 1.0)  # what calibration tries


def decay(table: Detections, sigma: float, least: float = -1.0) -> Detections:
    """Each box, best first, multiplies the scores of the rest by exp(-IoU^2 / sigma). Scores up to `least` go."""
    if not sigma > 0:
        raise InputError(f"sigma must be positive, not {sigma}.")
    group = group_codes(table)
    order = ranked(table, group)
    table, group = table[order], group[order]
    scores = np.zeros(len(table))
    for part in batches(group):
        scores[part] = _decayed(table.boxes[part], table.scores[part], group[part], sigma, least)
    return replace(table, scores=scores, posteriors=None)[scores > least]


def _decayed(boxes: np.ndarray, scores: np.ndarray, group: np.ndarray, sigma: float, least: float) -> np.ndarray:
    final = np.zeros(len(scores))
    free, sides = np.arange(len(scores)), np.ascontiguousarray(boxes.T)
    while len(free):
        starts, sizes = runs(group)
        best = first_maximum(scores, starts, sizes)
        final[free[best]] = scores[best]
        iou = overlap(sides.T, sides.take(best, axis=1).repeat(sizes, axis=1).T)
        scores = scores * np.exp(iou * iou / -sigma)
        scores[best] = -np.inf
        rest = (scores > least).nonzero()[0]
        free, group, scores, sides = free[rest], group[rest], scores[rest], sides.take(rest, axis=1)
    return final
