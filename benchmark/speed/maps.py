"""Probability maps of a generated 1024x1024 mask, beside SciPy."""

import argparse
from functools import partial

import numpy as np
from scipy import ndimage, signal
from timing import show, side_by_side

from fusion_heads.maps import distance_map, neighbourhood_map

SIDE = 1024


def by_edt(mask: np.ndarray) -> np.ndarray:
    distances = ndimage.distance_transform_edt(~mask)
    return 1 - distances / distances.max()


def by_fft(mask: np.ndarray, whole: np.ndarray, radius: int) -> np.ndarray:
    window = whole[(slice(SIDE - 1 - radius, SIDE + radius),) * 2]
    inside, total = (signal.fftconvolve(mask, kernel, mode="same") for kernel in (window, whole))
    return inside / total.clip(min=1e-12)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    mask, rng = np.zeros((SIDE, SIDE), bool), np.random.default_rng(0)
    for y, x, h, w in np.hstack([rng.integers(SIDE, size=(60, 2)), rng.integers(8, 80, (60, 2))]):
        mask[y : y + h, x : x + w] = True
    cases = [side_by_side("distance", lambda: distance_map(mask), "scipy", lambda: by_edt(mask), 7)]
    for alpha, radius in ((1, 5), (0.1, 25)):
        whole = np.exp(-alpha * np.hypot(*np.ogrid[1 - SIDE : SIDE, 1 - SIDE : SIDE]))
        ours, theirs = partial(neighbourhood_map, mask, alpha, radius), partial(by_fft, mask, whole, radius)
        cases.append(side_by_side(f"neighbourhood {alpha} {radius}", ours, "scipy", theirs, 5))
    show(cases, parser.parse_args().json)
