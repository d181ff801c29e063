"""Fitting a calibration on labelled validation data."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.late.calibration.stored import Calibration, ScoreMap
from fusion_heads.late.probability import logistic_fit
from fusion_heads.late.registry import RULES, Rule, box_rules, find_rule, fuse
from fusion_heads.metrics.scoring import Metric
from fusion_heads.structures.detections import Detections, concatenate, outside_0_to_1
from fusion_heads.structures.ground_truth import Labels

if TYPE_CHECKING:
    from fusion_heads.maps.views import Masks

BINS = 15
_ROWS_A_THREAD = 20_000


@dataclass(frozen=True)
class Fit:
    """A calibration, with what it reached on the data that it was fitted on."""

    calibration: Calibration
    errors: dict[str, tuple[float, float]]  # source -> calibration error before and after
    scores: dict[str, float]  # rule -> the metric


def calibrate(
    truth: Labels,
    sources: Mapping[str, Detections],
    metric: Metric,
    rules: Sequence[str] | None = None,
    fixed: Mapping[str, Any] | None = None,
    masks: "Masks | None" = None,
) -> Fit:
    """Fit each source's score map, and then the constants of `rules` (all by default) that `fixed` leaves open."""
    search = _Search(truth, sources, metric, fixed or {}, masks)
    names = rules or (box_rules() if masks is None else list(RULES))
    best = {name: search.best(name, search.settings(name)) for name in names}
    ranking = sorted(best, key=lambda name: search.sign * best[name][0])
    calibration = Calibration(search.maps, {name: best[name][1] for name in ranking})
    return Fit(calibration, search.errors, {name: best[name][0] for name in ranking})


def calibrate_rule(
    truth: Labels,
    sources: Mapping[str, Detections],
    metric: Metric,
    rule: str,
    fixed: Mapping[str, Any],
    masks: "Masks | None" = None,
) -> Calibration:
    """What `calibrate` fits for one rule. A rule with only one setting is not scored."""
    search = _Search(truth, sources, metric, fixed, masks)
    settings = search.settings(rule)
    return Calibration(search.maps, {rule: search.best(rule, settings)[1] if len(settings) > 1 else settings[0]})


class _Search:
    """The sources' score maps, and each rule's best constants on the mapped scores."""

    def __init__(
        self,
        truth: Labels,
        sources: Mapping[str, Detections],
        metric: Metric,
        fixed: Mapping[str, Any],
        masks: "Masks | None",
    ) -> None:
        self._metric, self._match, self._fixed, self._masks = metric, partial(metric.match, truth), fixed, masks
        self.sign = 1 if metric.lower_is_better else -1
        self.maps: list[ScoreMap] = []
        self.errors: dict[str, tuple[float, float]] = {}
        for name, source in sources.items():
            matches = self._match(source)
            scores, hit = source.scores[matches.rows], matches.hit
            if hit.all() or not hit.any():
                raise InputError(
                    f"{name}: calibration needs both hits and false positives on {truth.path}. Check the split."
                )
            unfitted = ScoreMap(name, margins=bool(outside_0_to_1(source.scores).any()))
            self.maps.append(fitted := _fit_map(unfitted, scores, hit))
            before, after = (score_map.apply(source).scores[matches.rows] for score_map in (unfitted, fitted))
            self.errors[name] = (calibration_error(before, hit), calibration_error(after, hit))
        self._sources = Calibration(self.maps, {}).apply(list(sources.values()))
        # NumPy lets go of the interpreter's lock for long enough only on large tables.
        self._threads = min(8, os.cpu_count() or 1, 1 + sum(map(len, self._sources)) // _ROWS_A_THREAD)

    def settings(self, rule: str) -> list[dict[str, Any]]:
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(partial(self._completed, find_rule(rule)), candidates(rule, self._fixed)))

    def best(self, rule: str, settings: list[dict[str, Any]]) -> tuple[float, dict[str, Any]]:
        with ThreadPoolExecutor(self._threads) as pool:
            scores = pool.map(partial(self._score, rule), settings)
            return min(zip(scores, settings, strict=True), key=lambda pair: self.sign * pair[0])

    def _score(self, rule: str, options: Mapping[str, Any]) -> float:
        fused = fuse(self._sources, rule, **options, **find_rule(rule).keywords(self._masks))
        return self._metric.headline(self._match(fused))

    def _completed(self, rule: Rule, options: dict[str, Any]) -> dict[str, Any]:
        """The options, with the constants that the rule learns for itself."""
        if not rule.fit:
            return options
        settled = {key: options[key] for key in (*self._fixed, *rule.search)}
        return options | rule.fit(self._match, *rule.inputs(self._sources, self._masks), **settled) | settled


def candidates(name: str, fixed: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The rule's options over its search grid. Its defaults come first, so they win a tie."""
    chosen = find_rule(name)
    yield dict(defaults := chosen.options(fixed))
    grid = {key: values for key, values in chosen.search.items() if key not in fixed}
    for values in itertools.product(*grid.values()):
        if (options := defaults | dict(zip(grid, values, strict=True))) != defaults:
            yield options


class CrossValidation:
    """A calibration for each fold, fitted on the other folds. Folds are runs of whole videos or frames."""

    def __init__(
        self,
        truth: Labels,
        sources: Mapping[str, Detections],
        metric: Metric,
        rule: str,
        fixed: Mapping[str, Any],
        masks: "Masks | None" = None,
        folds: int = 5,
    ) -> None:
        video = np.unique(truth.videos, return_inverse=True)[1]
        self._truth, self._fold = truth, video * folds // (video.max() + 1)
        if not self._fold.any():
            raise InputError(f"{truth.path}: cross-validation needs at least two videos or frames.")
        self.calibrations = {}
        for fold in np.unique(self._fold):
            others = {name: source[self._fold_of(source) != fold] for name, source in sources.items()}
            rest = truth.only(self._fold != fold)
            self.calibrations[int(fold)] = calibrate_rule(rest, others, metric, rule, fixed, masks)

    def fuse(self, sources: Sequence[Detections], **keywords: Any) -> Detections:
        """Detections on the same frames, each fused with the calibration that did not see its labels."""
        return concatenate(
            [
                calibration.fuse([source[self._fold_of(source) == fold] for source in sources], **keywords)
                for fold, calibration in self.calibrations.items()
            ]
        )

    def _fold_of(self, source: Detections) -> np.ndarray:
        return self._fold[self._truth.frames_of(source.image)]


def calibration_error(probabilities: np.ndarray, hit: np.ndarray) -> float:
    """Expected calibration error in percent: the gap between score and precision, over 15 equal bins."""
    bins = np.minimum((probabilities * BINS).astype(int), BINS - 1)
    return 100 * float(np.abs(np.bincount(bins, probabilities - hit)).sum() / len(hit))


def _fit_map(unfitted: ScoreMap, scores: np.ndarray, hit: np.ndarray) -> ScoreMap:
    """Platt scaling, with his softened targets so that separable data has a finite fit. The ranking is kept."""
    inputs = unfitted.inputs(scores)
    centre, scale = inputs.mean(), inputs.std() or 1.0
    design = np.stack([(inputs - centre) / scale, np.ones(len(inputs))], axis=1)
    target = np.where(hit, (hit.sum() + 1) / (hit.sum() + 2), 1 / ((~hit).sum() + 2))
    slope, offset = logistic_fit(design, target, ridge=0)
    return replace(unfitted, slope=float(slope / scale), offset=float(offset - slope * centre / scale))
