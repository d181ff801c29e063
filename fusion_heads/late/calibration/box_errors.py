"""How much to trust each source's boxes, side by side and class by class."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from fusion_heads.late.nearest import nearest_objects
from fusion_heads.metrics.matching import Matches
from fusion_heads.structures.detections import Detections

Sides = tuple[float, float, float, float]
_SHRINKAGE = 20  # a class's errors count against this many objects with the errors of all classes
_GREATEST_RATIO = 20  # of the weights of two sources
_USUAL_ERROR = 0.01


@dataclass(frozen=True)
class BoxErrors:
    """The variance of x1, y1, x2 and y2, in squared widths and heights, that a source does not share with the rest."""

    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}

    shared: Sides
    classes: dict[int, Sides] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if min(min(sides) for sides in (self.shared, *self.classes.values())) <= 0:
            raise ValueError("a variance is not positive.")

    def apply(self, source: Detections) -> Detections:
        """The source, whose scores are calibrated, with variances. Those of an unsure box are larger."""
        categories, category = np.unique(source.labels, return_inverse=True)
        errors = np.reshape([self.classes.get(one, self.shared) for one in categories.tolist()], (-1, 4))[category]
        variances = errors * _sizes(source.boxes) ** 2 / np.maximum(source.scores, 1e-6)[:, None]
        return replace(source, variances=variances)


def fit_box_errors(sources: Sequence[Detections], matches: Sequence[Matches]) -> list[BoxErrors]:
    """Sources share much of their error, because labels are loose too, and averaging cannot remove that part.

    So each variance is less the covariance with the other sources. For two, the weights are then least squares'.
    """
    labels = matches[0].truth.labels
    errors = np.stack([_errors(source, one) for source, one in zip(sources, matches, strict=True)])  # [S, G, 4]
    is_hit = ~np.isnan(errors[..., 0])
    hits = is_hit.sum(axis=0)
    others = (np.nansum(errors, axis=0) - errors) / np.maximum(hits - 1, 1)[:, None]
    is_compared = is_hit & (hits >= min(2, len(sources)))
    own = np.where(is_compared[..., None], errors * (errors - others), 0)

    shared = (own.sum(axis=1) + _USUAL_ERROR) / (is_compared.sum(axis=1)[:, None] + 1)  # [S, 4]
    by_class = {}
    categories, counts = np.unique(labels[is_compared.any(axis=0)], return_counts=True)
    for category in categories[counts >= _SHRINKAGE].tolist():
        objects = labels == category
        total = own[:, objects].sum(axis=1) + _SHRINKAGE * shared
        by_class[category] = _positive(total / (is_compared[:, objects].sum(axis=1)[:, None] + _SHRINKAGE))
    return [
        BoxErrors(sides, {category: variances[index] for category, variances in by_class.items()})
        for index, sides in enumerate(_positive(shared))
    ]


def _errors(source: Detections, matches: Matches) -> np.ndarray:
    """[G, 4] how far the source's hit on each labelled box is from it, in its own widths and heights; NaN if none."""
    hits = source[matches.rows[matches.hit]]
    objects, _ = nearest_objects(matches.truth, hits)
    errors = np.full((len(matches.truth.boxes), 4), np.nan)
    errors[objects] = (hits.boxes - matches.truth.boxes[objects]) / _sizes(hits.boxes)
    return errors


def _sizes(boxes: np.ndarray) -> np.ndarray:
    return np.tile(np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-3), 2)


def _positive(variances: np.ndarray) -> list[Sides]:
    floor = np.maximum(variances.max(axis=0) / _GREATEST_RATIO, 1e-8)
    return [tuple(sides) for sides in np.maximum(variances, floor).tolist()]
