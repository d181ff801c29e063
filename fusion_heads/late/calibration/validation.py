"""Labelled frames with each source's detections, and the ways of dividing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.late.calibration.box_errors import fit_box_errors
from fusion_heads.late.calibration.score_maps import ScoreMap, fit_score_map
from fusion_heads.late.calibration.stored import Calibration
from fusion_heads.late.registry import DEFAULT_RULE
from fusion_heads.metrics.matching import Matches
from fusion_heads.metrics.scoring import Metric
from fusion_heads.structures.detections import Detections, outside_0_to_1
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.join import joined


@dataclass(frozen=True)
class Validation:
    labels: Labels
    sources: Sequence[Detections]  # on the labels' numbering
    metric: Metric

    @classmethod
    def of(cls, labels: Labels, sources: Sequence[Detections], metric: Metric) -> "Validation":
        return cls(labels, [joined(source, labels) for source in sources], metric)

    def match(self, detections: Detections) -> Matches:
        return self.metric.match(self.labels, detections)

    @cached_property
    def matches(self) -> list[Matches]:
        return [self.match(source) for source in self.sources]

    def only(self, frames: np.ndarray) -> "Validation":
        """The part where the mask `frames` [I] is set."""
        labels = self.labels.only(frames)
        sources = []
        for source in self.sources:
            seen = labels.images if source.seen is None else source.seen[np.isin(source.seen, labels.images)]
            kept = source[frames[self.labels.frames_of(source.image)]]
            sources.append(replace(kept, seen=seen, names=labels.names))
        return Validation(labels, sources, self.metric)

    def sample(self, boxes: int) -> "Validation":
        """Frames spread evenly, with about that many detections in all. Neighbours in a video say much the same."""
        frames, total = len(self.labels.images), sum(len(source) for source in self.sources)
        if total <= boxes:
            return self
        chosen = np.zeros(frames, dtype=bool)
        chosen[np.linspace(0, frames - 1, max(10, frames * boxes // total)).astype(int)] = True
        sample = self.only(chosen)
        has_objects = not sample.matches[0].truth.ignore.all()
        return sample if has_objects else self

    def folds(self, count: int) -> np.ndarray:
        """Each frame's fold [I]. Folds are runs of whole videos, or of frames where there is one video or none."""
        unit = np.unique(self.labels.videos, return_inverse=True)[1]
        if not unit.any():
            unit = np.arange(len(unit))
        return unit * count // (unit.max() + 1)

    def can_be_fitted(self) -> list[bool]:
        return [0 < int(matches.hit.sum()) < len(matches.hit) for matches in self.matches]

    def fit_sources(self, unfitted: Sequence[ScoreMap], by_class: bool) -> Calibration:
        """The score maps and the box errors, with the default rule."""
        for score_map, can_be_fitted in zip(unfitted, self.can_be_fitted(), strict=True):
            if not can_be_fitted:
                raise InputError(
                    f"{score_map.name}: calibration needs both hits and false positives on {self.labels.path}. "
                    "Check the split."
                )
        maps = [fit_score_map(*one, by_class) for one in zip(unfitted, self.sources, self.matches, strict=True)]
        errors = fit_box_errors(self.sources, self.matches)
        return Calibration(maps, {DEFAULT_RULE: {}}, box_errors=errors, classes=dict(self.labels.classes))

    def calibrated(self, calibration: Calibration) -> "Validation":
        return replace(self, sources=calibration.apply(self.sources))


def unfitted_maps(sources: Mapping[str, Detections]) -> list[ScoreMap]:
    return [ScoreMap(name, margins=bool(outside_0_to_1(source.scores).any())) for name, source in sources.items()]
