"""Masks, their misalignment, and the probability maps made from them. Each map is float32, from 0 to 1."""

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.maps.distance import distance_map
from fusion_heads.maps.neighbourhood import neighbourhood_map
from fusion_heads.maps.shift_prior import shift_prior_map
from fusion_heads.maps.shifts import SHIFT

__all__ = ["METHODS", "distance_map", "neighbourhood_map", "probability_map", "shift_prior_map"]

METHODS = ("binary", "distance", "neighbourhood", "shift-prior", "presence")


def probability_map(
    mask: np.ndarray, method: str, alpha: float = 1.0, radius: int = 5, shift: tuple[float, float] = SHIFT
) -> np.ndarray:
    """`alpha` and `radius` are for `neighbourhood`, and `shift` for `shift-prior`."""
    if method == "distance":
        return distance_map(mask)
    if method == "neighbourhood":
        return neighbourhood_map(mask, alpha, radius)
    if method == "shift-prior":
        return shift_prior_map(mask, shift)
    if method == "binary":
        return (mask != 0).astype(np.float32)
    if method == "presence":
        return np.full(mask.shape, mask.any(), np.float32)
    raise InputError(f"Unknown method {method!r}. Use {', '.join(METHODS)}.")
