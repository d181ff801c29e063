"""Eq. 2 of El Hafyani et al."""

import math

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.errors import InputError
from fusion_heads.maps.distance import distances

_BAND = 14  # the weights that one Fourier transform in float64 resolves span about exp(this)


def neighbourhood_map(mask: np.ndarray, alpha: float = 1.0, radius: int = 5) -> np.ndarray:
    """Of the sum of `exp(-alpha |r - p|)` over the pixels r of `mask` [H, W], the share from the window around p.

    The window is a square that reaches `radius` pixels each way. Where it holds no mask pixel, the result is 0.
    """
    if not 0 <= alpha < math.inf or radius < 0 or radius != int(radius):
        raise InputError("alpha must be a number from 0 up, and radius a whole number from 0 up.")
    result = np.zeros(mask.shape, np.float32)
    radius = min(int(radius), max(mask.shape))
    mask = (mask != 0).astype(np.uint8)
    x, y, w, h = cv2.boundingRect(mask)
    if not w:
        return result
    reached = np.s_[max(y - radius, 0) : y + h + radius, max(x - radius, 0) : x + w + radius]
    mask, share = mask[reached], result[reached]
    near = cv2.dilate(mask, np.ones((2 * radius + 1,) * 2, np.uint8)).view(bool)
    corner = radius * math.sqrt(2)
    if alpha * corner <= _BAND:
        _fill(share, near, mask, alpha, radius, 0, corner)
        return result
    # Far from the mask both sums underflow. Pixels at a like distance share a scale, and a kernel hollow inside it.
    nearest = distances(mask)
    bands = np.floor(nearest * (alpha / _BAND))
    for band in np.unique(bands[near]):
        own = near & (bands == band)
        _fill(share, own, mask, alpha, radius, float(nearest[own].min()), float(nearest[own].max()))
    return result


def _fill(
    share: np.ndarray, where: np.ndarray, mask: np.ndarray, alpha: float, radius: int, closest: float, farthest: float
) -> None:
    """Set `share` at `where`: pixels whose nearest mask pixel is from `closest` to `farthest` away."""
    # Beyond this reach, even a full mask weighs under 1e-5 of the nearest pixel.
    reach = math.inf
    if alpha > 0:
        reach = farthest + (12 + math.log1p(7 * (farthest + 30 / alpha) / alpha)) / alpha
    if reach < radius + 1:
        share[where] = 1
        return
    rows, columns = (math.ceil(min(reach, side - 1)) for side in mask.shape)
    dy, dx = np.ogrid[-rows : rows + 1, -columns : columns + 1]
    beyond = np.hypot(dy, dx) - closest
    weights = np.where(beyond > -1e-3, np.exp(-alpha * beyond.clip(min=0)), 0)
    window = (abs(dy) <= radius) & (abs(dx) <= radius)
    inner = weights[np.ix_(window.any(axis=1), window.any(axis=0))]
    least = math.exp(-alpha * (farthest - closest))
    inside = _weighted_sums(mask, inner, least)[where]
    outside = _weighted_sums(mask, np.where(window, 0, weights), least)[where]
    share[where] = (inside / (inside + outside)).clip(0, 1)


def _weighted_sums(mask: np.ndarray, kernel: np.ndarray, least: float) -> np.ndarray:
    # OpenCV sums small kernels directly. For the rest it takes a Fourier transform, whose error follows their total.
    dtype = np.float32 if kernel.size <= 121 or kernel.sum() < 120 * least else np.float64
    return cv2.filter2D(mask.astype(dtype), -1, kernel.astype(dtype), borderType=cv2.BORDER_CONSTANT)
