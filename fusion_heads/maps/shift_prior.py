"""The chance that a pixel lies on the object, given its mask and the distribution of the mask's shift."""

import math
from functools import lru_cache

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.maps.shifts import SHIFT


def shift_prior_map(mask: np.ndarray, shift: tuple[float, float] = SHIFT) -> np.ndarray:
    """`mask` [H, W] convolved with the shifts, whose lengths are uniform over `shift` times the width."""
    kernel = _shifts(shift[0] * mask.shape[1], shift[1] * mask.shape[1])
    return cv2.filter2D((mask != 0).astype(np.float32), -1, kernel, borderType=cv2.BORDER_CONSTANT).clip(0, 1)


@lru_cache(maxsize=8)
def _shifts(shortest: float, longest: float) -> np.ndarray:
    """How often each whole-pixel shift is drawn, from an even grid of lengths and directions."""
    reach = math.ceil(longest)
    steps = 6 * math.ceil(longest - shortest + 1)
    turns = 40 * (reach + 1)
    lengths = shortest + (longest - shortest) * (np.arange(steps)[:, None] + 0.5) / steps
    angles = 2 * np.pi * (np.arange(turns) + 0.5) / turns
    rows = np.rint(lengths * np.sin(angles)).astype(int) + reach
    columns = np.rint(lengths * np.cos(angles)).astype(int) + reach
    side = 2 * reach + 1
    counts = np.bincount((rows * side + columns).ravel(), minlength=side**2)
    return (counts / counts.sum()).reshape(side, side).astype(np.float32)
