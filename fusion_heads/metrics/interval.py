"""The one 95% interval for a difference between two results, from their scores on the same resamples."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

Variance = tuple[float, int]  # with its degrees of freedom


@dataclass(frozen=True)
class Difference:
    """First minus second, with its 95% interval."""

    value: float
    low: float
    high: float
    units: int  # how many videos, scenes or blocks were resampled

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2

    @property
    def tie(self) -> bool:
        return self.low <= 0 <= self.high


def interval(
    value: float, resampled: np.ndarray, units: int, between_seeds: Variance | None = None, seeds: int = 1
) -> Difference:
    """Student's t interval around `value`. Percentiles of the resamples would be far too narrow with few videos.

    Args:
        value: The difference on all frames, as a mean over `seeds` pairs of runs.
        resampled: [R] that difference on each resample, or NaN where no object was drawn.
        units: How many units were resampled; at least 2.
        between_seeds: The variance of one pair's difference from seed to seed, if the interval is to cover it.
    """
    from scipy.special import stdtrit  # SciPy is slow to import

    parts = [(float(np.nanvar(resampled)) * units / (units - 1), units - 1)]
    if between_seeds is not None:
        variance, degrees = between_seeds
        parts.append((variance / seeds, degrees))
    total = sum(variance for variance, _ in parts)
    if total == 0:
        return Difference(value, value, value, units)
    # Welch and Satterthwaite's degrees of freedom for a sum of variances.
    freedom = total**2 / sum(variance**2 / degrees for variance, degrees in parts)
    margin = float(stdtrit(freedom, 0.975)) * total**0.5
    return Difference(value, value - margin, value + margin, units)


def pooled_variance(samples: Iterable[Sequence[float]]) -> Variance | None:
    """The variance within the samples, or None if none has two values."""
    several = [sample for sample in samples if len(sample) > 1]
    if not several:
        return None
    degrees = sum(len(sample) - 1 for sample in several)
    return sum(float(np.var(sample)) * len(sample) for sample in several) / degrees, degrees
