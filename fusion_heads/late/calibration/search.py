"""Trying rules and their constants on validation frames, without letting any of them judge itself."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion_heads.late.calibration.quality import Quality, quality
from fusion_heads.late.calibration.stored import Calibration
from fusion_heads.late.calibration.validation import Validation
from fusion_heads.late.registry import Options, Rule
from fusion_heads.structures.detections import Detections, concatenate

if TYPE_CHECKING:
    from fusion_heads.maps.views import Masks

FOLDS = 5
_SCARCE = 1000  # objects
_LEAST_OBJECTS = 10  # of a class, before it may have a choice of its own


class OptionSearch:
    """A rule that learns is always judged by cross-validation. Where objects are scarce, so are the score maps."""

    def __init__(self, validation: Validation, calibration: Calibration, masks: "Masks | None") -> None:
        self._masks = masks
        self.is_scarce = (~validation.matches[0].truth.ignore).sum() < _SCARCE
        self._fold = validation.folds(FOLDS)
        self.validation = validation.calibrated(calibration)
        if self.is_scarce and masks is None:
            self.validation = self._calibrated_out_of_fold(validation, calibration)

    def quality(self, rule: Rule, settled: Options) -> Quality:
        return quality(self.validation, self._fused(rule, settled))

    def tuned(self, rule: Rule, fixed: Mapping[str, Any]) -> Options:
        """The options that are given or searched. Each in turn leaves its default only for a gain beyond the noise."""
        defaults = rule.options(fixed)
        settled = {key: defaults[key] for key in (*fixed, *rule.search)}
        best = None
        for key, values in rule.search.items():
            others = [settled | {key: value} for value in values if value != settled[key]]
            if key in fixed or not others:
                continue
            best = best or self.quality(rule, settled)
            tried = [(self.quality(rule, options), options) for options in others]
            challenger, options = max(tried, key=lambda pair: pair[0].value)
            if challenger.beats(best):
                best, settled = challenger, options
        return settled

    def sources_alone(self, fused: Quality) -> dict[int, int]:
        """The classes in which one source beats fusion in the metric itself, and the index of that source."""
        alone = np.stack([quality(self.validation, source).headline for source in self.validation.sources])  # [S, C]
        wins = (alone.max(axis=0) > fused.headline) & (fused.objects >= _LEAST_OBJECTS)
        return dict(zip(fused.categories[wins].tolist(), alone.argmax(axis=0)[wins].tolist(), strict=True))

    def _fused(self, rule: Rule, settled: Options) -> Detections:
        if not rule.learns:
            return rule.run(self.validation.sources, self._masks, settled)
        parts = []
        for fitting, held_out in self._splits:
            options, state = rule.fit(fitting.match, fitting.sources, self._masks, settled)
            parts.append(rule.run(held_out.sources, self._masks, options, state))
        return self._whole(parts)

    @cached_property
    def _splits(self) -> list[tuple[Validation, Validation]]:
        splits = [self._split(self.validation, fold) for fold in np.unique(self._fold)]
        # One frame, or objects in one fold alone, leave nothing else to learn from.
        return [(fitting or self.validation, held_out) for fitting, held_out in splits]

    def _split(self, validation: Validation, fold: int) -> tuple[Validation | None, Validation]:
        fitting = validation.only(self._fold != fold) if self._fold.any() else None
        if fitting is not None and not all(fitting.can_be_fitted()):
            fitting = None
        return fitting, validation.only(self._fold == fold)

    def _calibrated_out_of_fold(self, validation: Validation, calibration: Calibration) -> Validation:
        parts = []
        for fold in np.unique(self._fold):
            fitting, held_out = self._split(validation, fold)
            fitted = fitting.fit_sources(calibration.sources, by_class=True) if fitting else calibration
            parts.append(fitted.apply(held_out.sources))
        sources = [
            replace(self._whole(folds), seen=source.seen)
            for source, folds in zip(validation.sources, zip(*parts, strict=True), strict=True)
        ]
        return replace(validation, sources=sources)

    def _whole(self, parts: Sequence[Detections]) -> Detections:
        return replace(concatenate(parts), names=self.validation.labels.names)
