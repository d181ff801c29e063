"""Each modality's mean and standard deviation, from a seeded sample of frames."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from fusion_heads.data.io.images import read_image
from fusion_heads.data.manifest import MASKS, Manifest
from fusion_heads.data.manifest_schema import Image, Moments

SAMPLE = 300
_PIXELS = 50_000  # from each frame, about


def statistics(manifest: Manifest) -> dict[str, Moments]:
    """Pixels with no data do not count. Decoding also checks the sampled files."""
    chosen = np.random.default_rng(0).permutation(len(manifest.images))[:SAMPLE]
    images = [manifest.images[position] for position in sorted(chosen)]
    return {name: _of_modality(manifest, name, images) for name in manifest.modalities if name != MASKS}


def _of_modality(manifest: Manifest, name: str, images: list[Image]) -> Moments:
    present = [image for image in images if image["files"][name]] or images[:1]
    with ThreadPoolExecutor(2) as pool:
        means, variances, shares = np.stack(list(pool.map(partial(_of_frame, manifest, name), present)), axis=1)
    weights = shares / np.maximum(shares.sum(axis=0), 1e-300)  # [frames, channels]
    mean = (weights * means).sum(axis=0)
    std = np.sqrt((weights * (variances + (means - mean) ** 2)).sum(axis=0))
    return Moments(mean=_rounded(mean), std=_rounded(np.where(std > 1e-12 * np.abs(mean), std, 1)))


def _of_frame(manifest: Manifest, name: str, image: Image) -> np.ndarray:
    """[3, channels]: the mean, the variance, and the share of the pixels that have data."""
    step = max(1, int((image["height"] * image["width"] / _PIXELS) ** 0.5))
    pixels = read_image(**manifest.source(image, name), masked=True)[::step, ::step]
    planes = pixels.transpose(2, 0, 1).reshape(pixels.shape[2], -1).astype(np.float64, order="C")
    shares = 1 - np.ma.getmaskarray(planes).mean(axis=1)
    return np.stack([np.ma.filled(planes.mean(axis=1), 0), np.ma.filled(planes.var(axis=1), 0), shares])


def _rounded(values: np.ndarray) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
