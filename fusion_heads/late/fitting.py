"""Fitting a calibration on labelled validation data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.late.calibration.quality import Quality
from fusion_heads.late.calibration.score_maps import ScoreMap, calibration_error, fit_score_map
from fusion_heads.late.calibration.search import FOLDS, OptionSearch
from fusion_heads.late.calibration.stored import Calibration
from fusion_heads.late.calibration.validation import Validation, unfitted_maps
from fusion_heads.late.registry import DEFAULT_RULE, RULES, Options, box_rules, find_rule
from fusion_heads.metrics.scoring import Metric
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.ground_truth import Labels

if TYPE_CHECKING:
    from fusion_heads.maps.views import Masks

# Score maps, box errors and fitted rules use every frame. Choosing among a few values needs far fewer.
TUNING_BOXES = 16_000
RANKING_BOXES = 64_000


@dataclass(frozen=True)
class CalibrationResult:
    """A calibration, with what it reached on the validation data."""

    calibration: Calibration
    errors: dict[str, tuple[float, float]]  # source -> calibration error before and after
    scores: dict[str, float]  # rule -> the metric
    tight_scores: dict[str, float]  # rule -> AP at IoUs that only a good box reaches; empty for the miss rate
    frames: int  # how many the rules were scored on


def calibrate(
    truth: Labels,
    sources: Mapping[str, Detections],
    metric: Metric,
    rules: Sequence[str] | None = None,
    fixed: Mapping[str, Any] | None = None,
    masks: "Masks | None" = None,
) -> CalibrationResult:
    """Fit each source's score map and box errors, and then the constants of `rules` that `fixed` leaves open.

    The rules, all by default, are ranked. In each class, the best of them must then hold against each source alone.
    """
    validation, calibration = _with_fitted_sources(truth, sources, metric, masks)
    names = rules or (box_rules() if masks is None else list(RULES))
    for_tuning, for_ranking = validation.sample(TUNING_BOXES), validation.sample(RANKING_BOXES)
    tuning = OptionSearch(for_tuning, calibration, masks)
    ranking = tuning if for_ranking is for_tuning else OptionSearch(for_ranking, calibration, masks)

    settled = {name: tuning.tuned(find_rule(name), fixed or {}) for name in names}
    qualities = {name: ranking.quality(find_rule(name), settled[name]) for name in names}
    order = _best_first(qualities, favourite=DEFAULT_RULE if ranking.is_scarce else "stack")
    calibration = _with_rules(calibration, validation, {name: settled[name] for name in order}, masks)
    if not find_rule(order[0]).masks:
        output = _output_map(validation, calibration)
        calibration = replace(calibration, output=output, alone=ranking.sources_alone(qualities[order[0]]))

    scores = {name: float(qualities[name].headline.mean()) for name in order}
    tight_scores = {name: float(qualities[name].tight.mean()) for name in order}
    if metric.lower_is_better:
        scores, tight_scores = {name: 100 - score for name, score in scores.items()}, {}
    errors = _calibration_errors(validation, sources, calibration)
    return CalibrationResult(calibration, errors, scores, tight_scores, len(for_ranking.labels.images))


def calibrate_rule(
    truth: Labels,
    sources: Mapping[str, Detections],
    metric: Metric,
    rule: str,
    fixed: Mapping[str, Any],
    masks: "Masks | None" = None,
) -> Calibration:
    """What `calibrate` fits for one rule, which then serves every class. With nothing to choose, it is not scored."""
    validation, calibration = _with_fitted_sources(truth, sources, metric, masks)
    chosen, settled = find_rule(rule), dict(fixed)
    if chosen.search.keys() - fixed.keys():
        settled = OptionSearch(validation.sample(TUNING_BOXES), calibration, masks).tuned(chosen, fixed)
    return _with_rules(calibration, validation, {rule: settled}, masks)


class CrossValidation:
    """A calibration for each fold, fitted on the other folds. Folds are runs of whole videos or frames.

    With no `rule`, each fold has all that `calibrate` chooses.
    """

    def __init__(
        self,
        truth: Labels,
        sources: Mapping[str, Detections],
        metric: Metric,
        rule: str | None,
        fixed: Mapping[str, Any],
        masks: "Masks | None" = None,
        folds: int = FOLDS,
    ) -> None:
        validation = Validation.of(truth, list(sources.values()), metric)
        self._labels, self._metric, self._fold = truth, metric, validation.folds(folds)
        if not self._fold.any():
            raise InputError(f"{truth.path}: cross-validation needs at least two frames.")
        self.calibrations: dict[int, Calibration] = {}
        for fold in np.unique(self._fold).tolist():
            rest = validation.only(self._fold != fold)
            named = dict(zip(sources, rest.sources, strict=True))
            if rule is None:
                self.calibrations[fold] = calibrate(rest.labels, named, metric, None, fixed, masks).calibration
            else:
                self.calibrations[fold] = calibrate_rule(rest.labels, named, metric, rule, fixed, masks)

    def fuse(self, sources: Sequence[Detections], **keywords: Any) -> Detections:
        """Detections on the same frames, each fused with the calibration that did not see its labels."""
        validation = Validation.of(self._labels, sources, self._metric)
        parts = [
            calibration.fuse(validation.only(self._fold == fold).sources, **keywords)
            for fold, calibration in self.calibrations.items()
        ]
        return replace(concatenate(parts), names=self._labels.names)


def _with_fitted_sources(
    labels: Labels, sources: Mapping[str, Detections], metric: Metric, masks: "Masks | None"
) -> tuple[Validation, Calibration]:
    validation = Validation.of(labels, list(sources.values()), metric)
    # A rule with masks weighs a score against the same evidence in every class, so the classes share one map.
    return validation, validation.fit_sources(unfitted_maps(sources), by_class=masks is None)


def _with_rules(
    calibration: Calibration, validation: Validation, settled: Mapping[str, Options], masks: "Masks | None"
) -> Calibration:
    """The calibration with these rules, each of which learns what it can from every frame."""
    sources = calibration.apply(validation.sources)
    rules, states = {}, {}
    for name, options in settled.items():
        rules[name], state = find_rule(name).fit(validation.match, sources, masks, options)
        if state is not None:
            states[name] = state
    return replace(calibration, rules=rules, states=states)


def _output_map(validation: Validation, calibration: Calibration) -> ScoreMap | None:
    """A rule's scores rank well but are no probabilities, and would not compare with those of a source alone."""
    fused = calibration.fuse(validation.sources)
    matches = validation.match(fused)
    if matches.hit.all() or not matches.hit.any():
        return None
    [unfitted] = unfitted_maps({calibration.best_rule: fused})
    return fit_score_map(unfitted, fused, matches, by_class=True)


def _best_first(qualities: Mapping[str, Quality], favourite: str) -> list[str]:
    """The best of a dozen near ties is mostly luck, so `favourite` stays first unless it is clearly beaten."""
    order = sorted(qualities, key=lambda name: -qualities[name].value)
    if favourite in qualities and not qualities[order[0]].beats(qualities[favourite]):
        order.remove(favourite)
        order.insert(0, favourite)
    return order


def _calibration_errors(
    validation: Validation, sources: Mapping[str, Detections], calibration: Calibration
) -> dict[str, tuple[float, float]]:
    errors = {}
    maps = zip(unfitted_maps(sources), calibration.sources, strict=True)
    for (unfitted, fitted), source, matches in zip(maps, validation.sources, validation.matches, strict=True):
        before = calibration_error(unfitted.apply(source).scores[matches.rows], matches.hit)
        after = calibration_error(fitted.apply(source).scores[matches.rows], matches.hit)
        errors[fitted.name] = (before, after)
    return errors
