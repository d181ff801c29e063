"""What is known about each source apart from its boxes: how far to trust it, and which frames it saw."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.structures.detections import Detections

Weights = Sequence[float] | None


def source_weights(weights: Weights, count: int) -> np.ndarray:
    """[S] positive weights; ones if none are given."""
    values = np.ones(count) if weights is None else np.asarray(weights)
    if values.shape != (count,) or values.dtype.kind not in "iuf" or not (np.isfinite(values) & (values > 0)).all():
        raise InputError(f"weights must be {count} positive numbers, one for each source, not {weights}.")
    return values.astype(np.float64)


def scaled(sources: Sequence[Detections], weights: Weights) -> Sequence[Detections]:
    """The sources with their scores multiplied by their weight over the largest weight."""
    if weights is None:
        return sources
    if any((source.scores < 0).any() for source in sources):
        raise InputError("weights scale scores, which would raise negative ones. Calibrate the sources first.")
    factors = source_weights(weights, len(sources))
    return [
        replace(source, scores=source.scores * factor / factors.max(), posteriors=None)
        for source, factor in zip(sources, factors, strict=True)
    ]


def presence(sources: Sequence[Detections], image: np.ndarray) -> np.ndarray:
    """[len(image), S] whether each source saw each image. One with no list of images saw them all."""
    present = np.ones((len(image), len(sources)), dtype=bool)
    for index, source in enumerate(sources):
        if source.seen is not None:
            present[:, index] = np.isin(image, np.concatenate([source.seen, source.image, image[:0]]))
    return present
