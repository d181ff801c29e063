"""The gain of one row over another, with an interval that covers seeds and frames."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fusion_heads.metrics.interval import Variance, interval, pooled_variance
from fusion_heads.metrics.summary import numbers
from fusion_heads.study.records.schema import Record, Score

Seeds = dict[int, Record]


@dataclass(frozen=True)
class Gain:
    """Positive is better. `margin` is half the width of the 95% interval, or None if there is none."""

    value: float
    margin: float | None = None
    covers_seeds: bool = False

    @property
    def verdict(self) -> str:
        if self.margin is None:
            return "no interval"
        if abs(self.value) <= self.margin:
            return "tie"
        return "win" if self.value > 0 else "loss"

    @property
    def figures(self) -> str:
        if self.margin is None:
            return f"{self.value:+.1f}"
        bounds = f"{self.value - self.margin:+.1f} to {self.value + self.margin:+.1f}"
        return f"{self.value:+.1f} ({bounds}){'' if self.covers_seeds else '†'}"

    def __str__(self) -> str:
        return f"{self.figures}, {self.verdict}" if self.margin is None else f"{self.figures} {self.verdict}"


def gain(row: Seeds, other: Seeds, split: str, borrowed: Variance | None = None) -> Gain | None:
    """Over the seeds that both rows have. With one seed, `borrowed` stands in for the variance between seeds."""
    pairs = _paired_scores(row, other, split)
    if not pairs:
        return None
    differences = _differences(pairs)
    value = float(np.mean(differences))
    if pairs[0][0].lower_is_better:
        value = -value
    resamples = [(first.resamples, second.resamples) for first, second in pairs if first.resamples and second.resamples]
    if len(resamples) < len(pairs) or resamples[0][0].units < 2:
        return Gain(value)
    resampled = np.mean([numbers(first.scores) - numbers(second.scores) for first, second in resamples], axis=0)
    between_seeds = pooled_variance([differences]) or borrowed
    margin = interval(value, resampled, resamples[0][0].units, between_seeds, len(pairs)).margin
    return Gain(value, margin, covers_seeds=between_seeds is not None)


def seed_variance(rows: Iterable[Seeds], baseline: Seeds, split: str) -> Variance | None:
    """The variance between seeds of a row's difference from the baseline, pooled over the rows."""
    return pooled_variance(_differences(_paired_scores(row, baseline, split)) for row in rows)


def _differences(pairs: list[tuple[Score, Score]]) -> list[float]:
    return [first.values[first.headline_key] - second.values[first.headline_key] for first, second in pairs]


def _paired_scores(row: Seeds, other: Seeds, split: str) -> list[tuple[Score, Score]]:
    pairs = [(row[seed].scores.get(split), other[seed].scores.get(split)) for seed in row if seed in other]
    return [(first, second) for first, second in pairs if first and second and first.data == second.data]
