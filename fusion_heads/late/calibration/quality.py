"""The criterion that calibration chooses by, and how large a gain must be before it is believed."""

from dataclasses import dataclass

import numpy as np

from fusion_heads.late.calibration.validation import Validation
from fusion_heads.metrics.average_precision import AveragePrecision, class_precisions
from fusion_heads.metrics.matching import IOU
from fusion_heads.structures.detections import Detections

TIGHT_IOUS = (0.65, 0.8)
_PAIRING = 0.6


@dataclass(frozen=True)
class Quality:
    """In percent, for the C classes that have objects. Higher is better: a miss rate counts as 100 less it."""

    categories: np.ndarray  # [C]
    objects: np.ndarray  # [C]
    headline: np.ndarray  # [C] the metric itself
    tight: np.ndarray  # [C] AP at the IoUs that only a good box reaches

    @property
    def value(self) -> float:
        return float(self.headline.mean() + self.tight.mean()) / 2

    @property
    def noise(self) -> float:
        """Of `value`. Two ways of fusing the same detections err together, so it is less than a proportion's."""
        share = self.headline.clip(1, 99) / 100
        standard_errors = 100 * np.sqrt(share * (1 - share) / self.objects)
        return _PAIRING * float(np.linalg.norm(standard_errors)) / len(self.objects)

    def beats(self, other: "Quality") -> bool:
        return self.value > other.value + self.noise


def quality(validation: Validation, detections: Detections) -> Quality:
    labels, metric = validation.labels, validation.metric
    if isinstance(metric.protocol, AveragePrecision):
        levels = metric.match_levels(labels, detections, (IOU, *TIGHT_IOUS))
        precisions = np.concatenate([class_precisions(level, None, metric.protocol.recalls) for level in levels])
        has_objects = ~np.isnan(precisions[0])
        matches, categories = levels[0], np.array(list(labels.classes))[has_objects]
        headline, tight = precisions[0, has_objects], precisions[1:, has_objects].mean(axis=0)
    else:
        # Pedestrian labels are loose, and the miss rate is defined at one IoU, so it stands alone.
        matches, categories = validation.match(detections), np.array([labels.pedestrian])
        headline = tight = np.array([100 - metric.headline(matches)])
    counted = np.sort(matches.truth.labels[~matches.truth.ignore])
    objects = counted.searchsorted(categories, side="right") - counted.searchsorted(categories)
    return Quality(categories, np.maximum(objects, 1), headline, tight)
