"""A paired bootstrap for the difference between two results."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.metrics.scoring import Metric
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels


@dataclass(frozen=True)
class Difference:
    """First minus second, with its 95% percentile interval."""

    value: float
    low: float
    high: float
    units: int  # how many videos, scenes or blocks were resampled

    @property
    def tie(self) -> bool:
        return self.low <= 0 <= self.high


def compare(
    metric: Metric,
    truth: Labels,
    first: Detections | Sequence[Detections],
    second: Detections | Sequence[Detections],
    block: int | None = None,
    samples: int = 1000,
    seed: int = 0,
) -> Difference:
    """Score both on the same resampled videos or scenes. A list of results stands for its mean score.

    Where the labels name neither, single frames are resampled. `block` takes runs of that many frames instead.
    """
    if samples < 1 or (block is not None and block < 1):
        raise InputError("samples and block must be at least 1.")
    unit = resampling_units(truth, block)
    units = int(unit.max()) + 1
    if units < 2:
        raise InputError(f"{truth.path}: one video or block cannot be resampled. Give a shorter block.")
    sides = [
        [metric.match(truth, table) for table in ([side] if isinstance(side, Detections) else side)]
        for side in (first, second)
    ]

    def difference(weights: np.ndarray | None) -> float:
        a, b = (np.mean([metric.headline(matches, weights) for matches in side]) for side in sides)
        return float(a - b)

    low, high = np.nanpercentile([difference(weights) for weights in draws(unit, samples, seed)], [2.5, 97.5])
    return Difference(difference(None), float(low), float(high), units)


def resampling_units(truth: Labels, block: int | None = None) -> np.ndarray:
    """[I] the number, from 0, of each frame's video or scene, or of its run of `block` frames."""
    return np.unique(truth.videos if block is None else np.arange(len(truth.images)) // block, return_inverse=True)[1]


def draws(unit: np.ndarray, samples: int, seed: int = 0) -> Iterator[np.ndarray]:
    """[I] how often each frame is in each resample of the units."""
    rng, units = np.random.default_rng(seed), int(unit.max()) + 1
    return (np.bincount(rng.integers(units, size=units), minlength=units)[unit] for _ in range(samples))
