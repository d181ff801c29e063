"""What a record keeps of a result, so that intervals and curves can be drawn without the detections."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fusion_heads.metrics.bootstrap import resample
from fusion_heads.metrics.matching import Matches
from fusion_heads.metrics.miss_rate import CURVE, miss_rates
from fusion_heads.metrics.scoring import Metric
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels

SAMPLES = 200


def summary(metric: Metric, truth: Labels, detections: Detections) -> dict[str, Any]:
    """The scores, the headline on each resample and, for the miss rate, its curve."""
    values = {key: round(value, 3) for key, value in metric.score(truth, detections).items()}
    matches = metric.match(truth, detections)
    resampled = resample(metric, truth, matches, samples=SAMPLES)
    resamples = {"units": resampled.units, "scores": _line(resampled.scores)}
    result = {"metric": metric.name, "values": values, "resamples": resamples}
    if metric.name == "miss-rate":
        result["curve"] = curve(matches)
    return result


def curve(matches: Matches) -> str:
    return _line(100 * miss_rates(matches, None, CURVE)[0])


def numbers(line: str) -> np.ndarray:
    return np.array(line.split(), dtype=float)


def _line(values: Iterable[float]) -> str:
    """Text, because a list would take a line of the record for each number."""
    return " ".join(f"{value:.2f}" for value in values)
