"""What a record keeps of a result, so that intervals and curves can be drawn without the detections."""

from typing import Any

import numpy as np

from fusion_heads.metrics.bootstrap import draws, resampling_units
from fusion_heads.metrics.matching import Matches
from fusion_heads.metrics.miss_rate import CURVE, miss_rates
from fusion_heads.metrics.scoring import Metric
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels

SAMPLES = 200
BLOCK, LEAST_BLOCKS = 10, 5


def summary(metric: Metric, truth: Labels, table: Detections) -> dict[str, Any]:
    """The scores, the headline on resamples that depend on the labels alone and, for the miss rate, its curve.

    Whole videos are resampled where the labels name several. Otherwise neighbouring frames go together, ten at a time,
    or fewer where that would leave under five blocks.
    """
    values = {key: round(value, 3) for key, value in metric.score(truth, table).items()}
    frames, matches = len(truth.images), metric.match(truth, table)
    in_videos = 1 < len(np.unique(truth.videos)) < frames
    unit = resampling_units(truth, None if in_videos else max(1, min(BLOCK, frames // LEAST_BLOCKS)))
    scores = _line([metric.headline(matches, weights) for weights in draws(unit, SAMPLES)])
    result = {"metric": metric.name, "values": values, "resamples": {"units": int(unit.max()) + 1, "scores": scores}}
    return result | ({"curve": curve(matches)} if metric.lower_is_better else {})


def curve(matches: Matches) -> str:
    return _line(100 * miss_rates(matches, np.ones(len(matches.truth.images)), CURVE))


def numbers(line: str) -> np.ndarray:
    return np.array(line.split(), dtype=float)


def _line(values: Any) -> str:
    """Text, because a list would take a line of the record for each number."""
    return " ".join(f"{value:.2f}" for value in values)
