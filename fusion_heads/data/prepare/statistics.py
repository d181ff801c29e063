"""Each modality's mean and standard deviation, from a seeded sample of frames."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from fusion_heads.data.manifest import MASKS, Manifest

SAMPLE = 300
_PIXELS = 50_000  # from each frame, about


def statistics(manifest: Manifest) -> dict[str, dict[str, list[float]]]:
    """Modality -> `mean` and `std` of each channel, in the order of a decoded image. Decoding checks the sample."""
    chosen = np.random.default_rng(0).permutation(len(manifest.images))[:SAMPLE]
    return {
        name: _of_modality(manifest, [manifest.images[i] for i in sorted(chosen)], name)
        for name in manifest.modalities
        if name != MASKS
    }


def _of_modality(manifest: Manifest, images: list[dict[str, Any]], name: str) -> dict[str, list[float]]:
    def moments(image: dict[str, Any]) -> np.ndarray:
        step = max(1, int((image["height"] * image["width"] / _PIXELS) ** 0.5))
        pixels = manifest.read(image, name)[::step, ::step]
        planes = pixels.transpose(2, 0, 1).reshape(pixels.shape[2], -1).astype(np.float64, order="C")
        return np.stack([planes.mean(axis=1), planes.var(axis=1)])

    with ThreadPoolExecutor(2) as pool:
        present = [image for image in images if image["files"][name]] or images[:1]
        means, variances = np.stack(list(pool.map(moments, present)), axis=1)
    std = np.sqrt(variances.mean(axis=0) + means.var(axis=0))
    rounded = ([float(f"{value:.6g}") for value in row] for row in (means.mean(axis=0), np.where(std > 0, std, 1)))
    return dict(zip(("mean", "std"), rounded, strict=True))
