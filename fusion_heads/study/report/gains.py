"""The difference between two rows, with an interval that covers seeds and frames."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fusion_heads.metrics.summary import numbers
from fusion_heads.study.records import Record

Seeds = dict[int, Record]
Variance = tuple[float, int]  # with its degrees of freedom


@dataclass(frozen=True)
class Gain:
    """Positive is better. `margin` is half the width of the 95% interval, or None if there is none."""

    value: float
    margin: float | None
    covers_seeds: bool

    @property
    def verdict(self) -> str:
        if self.margin is None:
            return "no interval"
        return "tie" if abs(self.value) <= self.margin else "win" if self.value > 0 else "loss"

    def __str__(self) -> str:
        if self.margin is None:
            return f"{self.value:+.1f}, {self.verdict}"
        interval = f"{self.value - self.margin:+.1f} to {self.value + self.margin:+.1f}"
        return f"{self.value:+.1f} ({interval}){'' if self.covers_seeds else '†'} {self.verdict}"


def gain(row: Seeds, other: Seeds, split: str, key: str, noise: Variance | None = None) -> Gain | None:
    """Over the seeds that both have. With one seed, `noise` stands in for the variance of the difference."""
    differences, pairs = _differences(row, other, split, key), _pairs(row, other, split)
    if not pairs:
        return None
    value = float(np.mean(differences)) * (-1 if key == "all" else 1)
    if not all("resamples" in score for pair in pairs for score in pair):
        return Gain(value, None, False)
    resampled = np.mean([numbers(a["resamples"]["scores"]) - numbers(b["resamples"]["scores"]) for a, b in pairs], 0)
    if (units := pairs[0][0]["resamples"]["units"]) < 2:
        return Gain(value, None, False)
    parts = [(float(np.nanvar(resampled)) * units / (units - 1), units - 1)]
    if between := _pooled([differences]) or noise:
        parts.append((between[0] / len(pairs), between[1]))
    total = sum(variance for variance, _ in parts)
    # Welch and Satterthwaite: with three seeds or five blocks, the normal 1.96 would be far too small.
    freedom = total**2 / sum(variance**2 / degrees for variance, degrees in parts) if total else 1
    return Gain(value, float(stdtrit(freedom, 0.975)) * total**0.5, len(parts) > 1)


def seed_noise(rows: Iterable[Seeds], baseline: Seeds, split: str, key: str) -> Variance | None:
    """The variance between seeds of a row's difference from the baseline, pooled over the rows."""
    return _pooled([_differences(row, baseline, split, key) for row in rows])


def _pooled(samples: list[list[float]]) -> Variance | None:
    several = [sample for sample in samples if len(sample) > 1]
    degrees = sum(len(sample) - 1 for sample in several)
    return (sum(float(np.var(sample)) * len(sample) for sample in several) / degrees, degrees) if several else None


def _differences(row: Seeds, other: Seeds, split: str, key: str) -> list[float]:
    return [a["values"][key] - b["values"][key] for a, b in _pairs(row, other, split)]


def _pairs(row: Seeds, other: Seeds, split: str) -> list[tuple[Record, Record]]:
    scores = [(row[seed]["scores"].get(split), other[seed]["scores"].get(split)) for seed in row if seed in other]
    return [(a, b) for a, b in scores if a and b and a["data"] == b["data"]]
