"""Fitting a calibration on labelled validation data."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from fusion_heads.data.detections import Detections, concatenate, outside_0_to_1
from fusion_heads.data.labels import Labels
from fusion_heads.errors import InputError
from fusion_heads.late.calibration import Calibration, ScoreMap
from fusion_heads.late.probability import sigmoid
from fusion_heads.late.registry import RULES, find_rule, fuse
from fusion_heads.metrics.scoring import Metric

BINS = 15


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
) -> Fit:
    """Fit each source's score map, and then the constants of `rules` (all by default) that `fixed` leaves open."""
    maps, errors = [], {}
    for name, source in sources.items():
        matches = metric.match(truth, source)
        scores, hit = source.scores[matches.rows], matches.hit
        if hit.all() or not hit.any():
            raise InputError(
                f"{name}: calibration needs both hits and false positives on {truth.path}. Check the split."
            )
        unfitted = ScoreMap(name, margins=bool(outside_0_to_1(source.scores).any()))
        maps.append(_fit_map(unfitted, scores, hit))
        before, after = (score_map.apply(source).scores[matches.rows] for score_map in (unfitted, maps[-1]))
        errors[name] = (calibration_error(before, hit), calibration_error(after, hit))

    calibrated = Calibration(maps, {}).apply(list(sources.values()))
    sign = 1 if metric.lower_is_better else -1
    best = {}
    for name in rules or list(RULES):
        tried = [
            (metric.headline(metric.match(truth, fuse(calibrated, name, **options))), options)
            for options in candidates(name, fixed or {})
        ]
        best[name] = min(tried, key=lambda pair: sign * pair[0])
    ranking = sorted(best, key=lambda name: sign * best[name][0])
    return Fit(Calibration(maps, {name: best[name][1] for name in ranking}), errors, {n: best[n][0] for n in ranking})


def candidates(name: str, fixed: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The rule's options over its search grid. Its defaults come first, so they win a tie."""
    chosen = find_rule(name)
    yield (defaults := chosen.options(fixed))
    grid = {key: values for key, values in chosen.search.items() if key not in fixed}
    for values in itertools.product(*grid.values()):
        if (options := defaults | dict(zip(grid, values, strict=True))) != defaults:
            yield options


def cross_validated(
    truth: Labels,
    sources: Mapping[str, Detections],
    metric: Metric,
    rule: str,
    fixed: Mapping[str, Any],
    folds: int = 5,
) -> Detections:
    """Every frame fused with a calibration fitted on the other folds, which are runs of whole videos or frames."""
    video = np.unique(truth.videos, return_inverse=True)[1]
    fold = video * folds // (video.max() + 1)
    if not fold.any():
        raise InputError(f"{truth.path}: cross-validation needs at least two videos or frames.")
    fold_of = {name: fold[truth.frames_of(source.image)] for name, source in sources.items()}
    parts = []
    for held_out in np.unique(fold):
        others = {name: source[fold_of[name] != held_out] for name, source in sources.items()}
        fit = calibrate(truth.only(fold != held_out), others, metric, [rule], fixed)
        parts.append(fit.calibration.fuse([source[fold_of[name] == held_out] for name, source in sources.items()]))
    return concatenate(parts)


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

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        z = design @ line
        return float((np.logaddexp(0, z) - target * z).mean()), (sigmoid(z) - target) @ design / len(z)

    slope, offset = minimize(loss, [1.0, 0.0], jac=True, bounds=[(1e-3, None), (None, None)]).x
    return replace(unfitted, slope=float(slope / scale), offset=float(offset - slope * centre / scale))
