"""From one source's scores to the chance of a hit."""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.late.probability import class_fits, logistic_fit, logit, sigmoid
from fusion_heads.metrics.matching import Matches
from fusion_heads.structures.detections import Detections, outside_0_to_1

BINS = 15


@dataclass(frozen=True)
class ScoreMap:
    """p = sigmoid(slope * x + offset), where x is a margin as it is, or the logit of a score from 0 to 1."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}

    name: str
    margins: bool
    slope: float = 1.0
    offset: float = 0.0
    classes: dict[int, tuple[float, float]] = field(default_factory=dict)  # category id -> its own slope and offset
    whole_posterior: bool = False  # whether every class's probability is mapped, or the box's own class alone

    def inputs(self, scores: np.ndarray) -> np.ndarray:
        if self.margins:
            return scores
        if outside_0_to_1(scores).any():
            raise InputError(
                f"The calibration of {self.name} is for scores from 0 to 1. Check the order of the sources."
            )
        return logit(scores)

    def apply(self, source: Detections) -> Detections:
        """The source with calibrated scores, and with posteriors that hold them."""
        scores = self._mapped(self.inputs(source.scores), source.labels)
        if source.posteriors is None:
            return replace(source, scores=scores)
        categories = np.arange(source.posteriors.shape[1])
        own = categories == source.labels[:, None]
        rest = np.where(own, 0, np.maximum(source.posteriors, 1e-30))
        if self.whole_posterior:
            # Left as they are, the other classes of an overconfident detector would outvote the calibrated one.
            rest = np.where(own, 0, self._mapped(logit(source.posteriors), categories))
            rest[:, 0] = np.maximum(1 - scores - rest[:, 1:].sum(axis=1), 1e-30)
        rest *= ((1 - scores) / rest.sum(axis=1))[:, None]
        return replace(source, scores=scores, posteriors=np.where(own, scores[:, None], rest))

    def _mapped(self, inputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        categories, category = np.unique(labels, return_inverse=True)
        lines = [self.classes.get(one, (self.slope, self.offset)) for one in categories.tolist()]
        slope, offset = np.reshape(lines, (-1, 2))[category].T
        return sigmoid(slope * inputs + offset)


def fit_score_map(unfitted: ScoreMap, source: Detections, matches: Matches, by_class: bool) -> ScoreMap:
    """Platt scaling, with his softened targets so that separable data has a finite fit. A class's ranking is kept."""
    inputs, hit = unfitted.inputs(source.scores[matches.rows]), matches.hit
    centre, scale = inputs.mean(), inputs.std() or 1.0
    design = np.stack([(inputs - centre) / scale, np.ones(len(inputs))], axis=1)
    target = np.where(hit, (hit.sum() + 1) / (hit.sum() + 2), 1 / ((~hit).sum() + 2))
    shared = logistic_fit(design, target, ridge=0)

    def unscaled(coefficients: np.ndarray) -> tuple[float, float]:
        slope, offset = coefficients
        return float(slope / scale), float(offset - slope * centre / scale)

    fits = class_fits(design, hit, matches.labels, shared) if by_class else {}
    slope, offset = unscaled(shared)
    classes = {category: unscaled(coefficients) for category, coefficients in fits.items()}
    return replace(unfitted, slope=slope, offset=offset, classes=classes, whole_posterior=not unfitted.margins)


def calibration_error(probabilities: np.ndarray, hit: np.ndarray) -> float:
    """Expected calibration error in percent: the gap between score and precision, over 15 equal bins."""
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return 100 * float(np.abs(np.bincount(bins, probabilities - hit)).sum() / len(hit))
