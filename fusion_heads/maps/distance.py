"""Eq. 1 of El Hafyani et al."""

import numpy as np

from fusion_heads.compat.opencv import cv2


def distance_map(mask: np.ndarray) -> np.ndarray:
    """`1 - d / max(d)`, where d is the distance to the nearest pixel of `mask` [H, W]. Zeros for an empty mask."""
    if not mask.any():
        return np.zeros(mask.shape, np.float32)
    d = distances(mask)
    return 1 - d / max(d.max(), np.float32(1))


def distances(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(np.ascontiguousarray(mask == 0).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
