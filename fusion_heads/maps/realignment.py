"""Finding how far a class's mask has moved, from the detections of that class, and moving it back."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.maps.objects import object_bounds
from fusion_heads.maps.shifts import SHIFT
from fusion_heads.structures.boxes import box_iou

GUIDES = 24  # the best detections, from which the shift is found
_STEPS = 26  # of the coarse search, each way from no shift
# The log-likelihood ratio that a box holds an object is _SHARPNESS * (inside - around - _EVEN).
_SHARPNESS, _EVEN = 8.0, 0.3


@dataclass(frozen=True)
class MaskShares:
    """How N boxes lie on a mask after each of S shifts, as shares [N, S] of their area."""

    inside: np.ndarray  # of the visible part, how much is mask
    around: np.ndarray  # the same for a band around the box
    visible: np.ndarray  # the rest has left the frame, where the mask says nothing

    @property
    def log_ratio(self) -> np.ndarray:
        return _SHARPNESS * self.visible * (self.inside - self.around - _EVEN)


class Realignment:
    """The posterior over shifts (dx, dy) of a `mask` [H, W], within `reach` times its width, all equally likely before.

    Each detection, of `boxes` [N, 4] and `scores` [N], is true with the probability of its score.
    """

    def __init__(self, mask: np.ndarray, boxes: np.ndarray, scores: np.ndarray, reach: float = SHIFT[1]) -> None:
        self._mask = (mask != 0).astype(np.uint8)
        self._size = np.array(mask.shape[::-1])
        self._sums = cv2.integral(self._mask)
        guides = np.lexsort([*boxes.T, -scores])[:GUIDES]
        self._guides = boxes[guides]
        self._chances = scores[guides, None]

        radius = math.ceil(reach * mask.shape[1])
        self._step = max(1, radius // _STEPS)
        self.shifts = _disc(radius // self._step) * self._step  # [S, 2]
        likelihood = self._log_likelihood(self.shifts)
        self.posterior = np.exp(likelihood - likelihood.max())
        self.posterior /= self.posterior.sum()
        near = self.shifts[likelihood.argmax()] + _disc(self._step)
        self.best = near[self._log_likelihood(near).argmax()]

    def shares(self, boxes: np.ndarray, shifts: np.ndarray) -> MaskShares:
        inner = boxes.round().astype(int)
        inner[:, 2:] = np.maximum(inner[:, 2:], inner[:, :2] + 1)
        band = np.maximum((inner[:, 2:] - inner[:, :2]) // 5, 2)
        outer = (inner + np.hstack([-band, band])).clip(0, np.tile(self._size, 2))
        covered, area = self._cover(inner, shifts)
        outer_covered, outer_area = self._cover(outer, shifts)
        inside = covered / np.maximum(area, 1)
        around = (outer_covered - covered).clip(min=0) / np.maximum(outer_area - area, 1)
        whole_area = (inner[:, 2:] - inner[:, :2]).prod(axis=1)[:, None]
        return MaskShares(inside, around, visible=area / whole_area)

    @property
    def error(self) -> float:
        """How far the shift is likely to be from the best one, in pixels."""
        return math.sqrt(self.posterior @ ((self.shifts - self.best) ** 2).sum(axis=1))

    def objects(self) -> np.ndarray:
        """[P, 4] the bounds of each connected part of the mask, moved back by the best shift."""
        return (self._object_bounds - np.tile(self.best, 2)).clip(0, np.tile(self._size, 2))

    def overlaps(self, boxes: np.ndarray) -> np.ndarray:
        """[N, P] each box's IoU with each of those, as far as the shift leaves the box in the frame."""
        return box_iou((boxes + np.tile(self.best, 2)).clip(0, np.tile(self._size, 2))[:, None], self._object_bounds)

    def expected_mask(self) -> np.ndarray:
        """[H, W] the chance that each pixel lies on an object."""
        reach = int(abs(self.shifts).max())
        kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
        kernel[self.shifts[:, 1] + reach, self.shifts[:, 0] + reach] = self.posterior
        return cv2.filter2D(self._mask.astype(np.float32), -1, kernel, borderType=cv2.BORDER_CONSTANT).clip(0, 1)

    @cached_property
    def _object_bounds(self) -> np.ndarray:
        return object_bounds(self._mask)

    def _log_likelihood(self, shifts: np.ndarray) -> np.ndarray:
        ratio = np.exp(self.shares(self._guides, shifts).log_ratio)
        return np.log(self._chances * ratio + 1 - self._chances).sum(axis=0)

    def _cover(self, boxes: np.ndarray, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[N, S] the mask's pixels, and all pixels, in each shifted box."""
        x1, y1, x2, y2 = ((boxes[:, k, None] + shifts[:, k % 2]).clip(0, self._size[k % 2]) for k in range(4))
        sums = self._sums
        return sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1], (x2 - x1) * (y2 - y1)


def realigned_map(mask: np.ndarray, boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The mask moved back: sharp where the detections settle its shift, and spread out where they do not."""
    return Realignment(mask, boxes, scores).expected_mask()


@cache
def _disc(radius: int) -> np.ndarray:
    """Whole (dx, dy) within `radius`, the shortest first, so that a tie goes to the smallest shift."""
    grid = np.mgrid[-radius : radius + 1, -radius : radius + 1].reshape(2, -1).T
    lengths = np.hypot(*grid.T)
    return grid[np.argsort(lengths, kind="stable")[: (lengths <= radius + 0.5).sum()]]
