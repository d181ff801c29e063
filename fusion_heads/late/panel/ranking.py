"""Scoring ways of fusing on the panel, against WBF and against the best single source."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.late.fitting import CrossValidation
from fusion_heads.late.panel.sets import PanelSet, Sources
from fusion_heads.late.registry import find_rule, fuse
from fusion_heads.metrics import Difference, resample
from fusion_heads.metrics.bootstrap import Resampled
from fusion_heads.structures.detections import Detections

SAMPLES = 200
WBF, BEST_SOURCE = "wbf", "best source"
MISS_RATE = "miss rate"
Method = Callable[[PanelSet, Sources], Detections]
Measures = dict[str, Resampled]  # the miss rate, or AP50 and AP


def at_defaults(rule: str, **options: Any) -> Method:
    """A fitted rule has no defaults to run with, so it is cross-validated. Its options are not searched."""
    chosen = find_rule(rule)
    if chosen.has_state:
        return lambda panel_set, sources: calibrated(rule, **chosen.options(options))(panel_set, sources)
    # Copies, so that a rule that changes its input cannot spoil the other rules' scores.
    return lambda _, sources: fuse([source[:] for source in sources.values()], rule, **options)


def calibrated(rule: str | None, **fixed: Any) -> Method:
    """Cross-validated by video. With no `rule`, it is all that `calibrate` chooses."""

    def method(panel_set: PanelSet, sources: Sources) -> Detections:
        folds = CrossValidation(panel_set.labels, sources, panel_set.metric, rule, fixed)
        return folds.fuse(list(sources.values()))

    return method


@dataclass(frozen=True)
class PanelScore:
    """One measure of one method on one set."""

    measure: str
    value: float
    against: dict[str, Difference]  # by baseline

    def loss(self, baseline: str) -> float:
        """By how many points it is worse than the baseline; negative for a gain."""
        difference = self.against[baseline].value
        return difference if self.measure == MISS_RATE else -difference

    def verdict(self, baseline: str) -> str:
        if self.against[baseline].tie:
            return "tie"
        return "loss" if self.loss(baseline) > 0 else "win"


@dataclass(frozen=True)
class WorstLoss:
    points: float
    set: str
    measure: str
    baseline: str


@dataclass
class Standing:
    """How one method did on every set. One that was refused somewhere has the `error`, and ranks last."""

    name: str
    scores: dict[str, list[PanelScore]] = field(default_factory=dict)  # by set
    error: str | None = None

    def worst_loss(self, baselines: Sequence[str] = (WBF, BEST_SOURCE)) -> WorstLoss:
        losses = [
            WorstLoss(score.loss(baseline), name, score.measure, baseline)
            for name, scores in self.scores.items()
            for score in scores
            for baseline in baselines
        ]
        return max(losses, key=lambda loss: loss.points)

    def sets_with(self, verdict: str, baseline: str) -> list[str]:
        """The sets on which any measure has this verdict."""
        return [name for name, scores in self.scores.items() if any(one.verdict(baseline) == verdict for one in scores)]


@dataclass(frozen=True)
class Ranking:
    sets: Sequence[PanelSet]
    sources: dict[str, dict[str, dict[str, float]]]  # set -> source -> measure -> its score alone
    baselines: dict[str, dict[str, Measures]]  # set -> baseline -> its measures
    standings: list[Standing]  # the smallest worst loss first


def rank(
    sets: Sequence[PanelSet], methods: Mapping[str, Method], say: Callable[[str], None] = lambda name: None
) -> Ranking:
    """Score each method on each set. `say` is given each set's name as its turn comes."""
    standings = [Standing(name) for name in methods]
    sources, baselines = {}, {}
    for panel_set in sets:
        say(panel_set.name)
        detectors = {name: source for combination in panel_set.combinations for name, source in combination.items()}
        alone = {name: _measures(panel_set, source) for name, source in detectors.items()}
        sources[panel_set.name] = {name: _values(measures) for name, measures in alone.items()}
        best = [_best([alone[name] for name in combination]) for combination in panel_set.combinations]
        baselines[panel_set.name] = {WBF: _scored(panel_set, at_defaults("wbf")), BEST_SOURCE: _mean(best)}
        for standing in standings:
            if standing.error:
                continue
            try:
                measures = _scored(panel_set, methods[standing.name])
            except InputError as error:
                standing.error = f"on {panel_set.name}: {error}"
                continue
            standing.scores[panel_set.name] = _compared(measures, baselines[panel_set.name])
    standings.sort(key=lambda standing: np.inf if standing.error else standing.worst_loss().points)
    return Ranking(sets, sources, baselines, standings)


def _scored(panel_set: PanelSet, method: Method) -> Measures:
    return _mean([_measures(panel_set, method(panel_set, sources)) for sources in panel_set.combinations])


def _measures(panel_set: PanelSet, detections: Detections) -> Measures:
    metric, labels = panel_set.metric, panel_set.labels
    levels = metric.match_levels(labels, detections, metric.protocol.ious())
    by_iou = [resample(metric, labels, matches, samples=SAMPLES) for matches in levels]
    if np.isnan(by_iou[0].value):
        raise InputError(f"{labels.path}: has no labelled object that counts.")
    if metric.lower_is_better:
        return {MISS_RATE: by_iou[0]}
    return {"AP50": by_iou[0], "AP": _mean_of(by_iou)}


def _compared(measures: Measures, baselines: Mapping[str, Measures]) -> list[PanelScore]:
    return [
        PanelScore(measure, ours.value, {name: ours.minus(theirs[measure]) for name, theirs in baselines.items()})
        for measure, ours in measures.items()
    ]


def _best(results: Sequence[Measures]) -> Measures:
    best = {}
    for measure in results[0]:
        choose = min if measure == MISS_RATE else max
        best[measure] = choose((result[measure] for result in results), key=lambda resampled: resampled.value)
    return best


def _mean(results: Sequence[Measures]) -> Measures:
    return {measure: _mean_of([result[measure] for result in results]) for measure in results[0]}


def _mean_of(results: Sequence[Resampled]) -> Resampled:
    value = float(np.mean([result.value for result in results]))
    return Resampled(value, np.mean([result.scores for result in results], axis=0), results[0].units)


def _values(measures: Measures) -> dict[str, float]:
    return {measure: resampled.value for measure, resampled in measures.items()}
