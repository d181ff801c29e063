"""Scores on resampled frames. Resamples depend on the labels alone, so any two results on them are paired."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.metrics.interval import Difference, interval
from fusion_heads.metrics.matching import Matches
from fusion_heads.metrics.scoring import Metric
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels

SAMPLES = 1000
BLOCK, LEAST_BLOCKS = 10, 5
_CACHED = 100_000  # resamples times boxes that are scored at a time


@dataclass(frozen=True)
class Resampled:
    """A headline on all frames, and on each resample of them."""

    value: float
    scores: np.ndarray  # [R]
    units: int

    def minus(self, other: "Resampled") -> Difference:
        """`other` must be on the same labels, with the same block, samples and seed."""
        if self.units < 2:
            raise InputError("One frame or block cannot be resampled. Give more frames, or a shorter block.")
        return interval(self.value - other.value, self.scores - other.scores, self.units)


def compare(
    metric: Metric,
    truth: Labels,
    first: Detections | Sequence[Detections],
    second: Detections | Sequence[Detections],
    block: int | None = None,
    samples: int = SAMPLES,
    seed: int = 0,
) -> Difference:
    """The first's headline minus the second's. A list of results stands for its mean score."""
    ours = resample(metric, truth, first, block, samples, seed)
    theirs = resample(metric, truth, second, block, samples, seed)
    return ours.minus(theirs)


def resample(
    metric: Metric,
    truth: Labels,
    results: Detections | Matches | Sequence[Detections | Matches],
    block: int | None = None,
    samples: int = SAMPLES,
    seed: int = 0,
) -> Resampled:
    """Score a result once, for any number of comparisons. A list stands for its mean: of seeds, or of IoU levels."""
    if samples < 2 or (block is not None and block < 1):
        raise InputError("samples must be at least 2, and block at least 1.")
    unit = resampling_units(truth, block)
    values, scores = [], []
    for result in [results] if isinstance(results, Detections | Matches) else results:
        matches = result if isinstance(result, Matches) else metric.match(truth, result)
        at_a_time = max(1, _CACHED // (len(matches.counter) + len(unit)))
        batches = _weights(unit, samples, seed, at_a_time)
        scores.append(np.concatenate([metric.protocol.headlines(matches, weights) for weights in batches]))
        values.append(metric.headline(matches))
    return Resampled(float(np.mean(values)), np.mean(scores, axis=0), int(unit.max()) + 1)


def resampling_units(truth: Labels, block: int | None = None) -> np.ndarray:
    """[I] the number, from 0, of the unit that each frame is resampled with.

    Units are whole videos or scenes where the labels name several. Otherwise neighbouring frames go together, since
    they are often alike: ten at a time, or fewer where that would leave under five blocks. `block` overrides both.
    """
    frames = len(truth.images)
    if block is None:
        videos, video = np.unique(truth.videos, return_inverse=True)
        if 1 < len(videos) < frames:
            return video
        block = max(1, min(BLOCK, frames // LEAST_BLOCKS))
    return np.arange(frames) // block


def _weights(unit: np.ndarray, samples: int, seed: int, at_a_time: int) -> Iterator[np.ndarray]:
    """Batches [R, I] of how often each frame is in each resample. Stored records rest on this order of draws."""
    rng, units = np.random.default_rng(seed), int(unit.max()) + 1
    draws = (np.bincount(rng.integers(units, size=units), minlength=units) for _ in range(samples))
    while batch := list(islice(draws, at_a_time)):
        yield np.array(batch).take(unit, axis=1)
