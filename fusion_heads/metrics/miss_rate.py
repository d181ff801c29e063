"""KAIST's log-average miss rate."""

from dataclasses import replace

import numpy as np

from fusion_heads.metrics.matching import Matches
from fusion_heads.structures.ground_truth import Labels

# name -> least height, greatest height, occlusion levels
SETTINGS = {
    "reasonable": (55, np.inf, (0, 1)),
    "all": (20, np.inf, (0, 1, 2)),
    "small": (50, 75, (0, 1)),
    "heavy": (50, np.inf, (2,)),
    "near": (115, np.inf, (0,)),
    "medium": (45, 115, (0,)),
    "far": (1, 45, (0,)),
}
REFERENCES = 10 ** np.linspace(-2, 0, 9)  # false positives per image
CURVE = 10 ** np.linspace(-3, 1, 41)  # where a record keeps the curve
MARGIN = 5
_IGNORED_CLASSES = ("people", "person?", "cyclist", "__ignore__")


def in_setting(truth: Labels, setting: str) -> Labels:
    """The labels with every box outside the setting, or within 5 pixels of the border, as an ignore region."""
    least, greatest, occlusions = SETTINGS[setting]
    height = (truth.boxes[:, 3] - truth.boxes[:, 1]).round(6)
    inside = ((truth.boxes[:, :2] >= MARGIN) & (truth.boxes[:, 2:] <= truth.sizes[truth.frame] - MARGIN)).all(axis=1)
    counted = inside & (height >= least) & (height <= greatest) & np.isin(truth.occlusion, occlusions)
    others = [key for key, name in truth.classes.items() if name.casefold() in _IGNORED_CLASSES]
    unsure = np.isin(truth.labels, others) & (truth.labels != truth.pedestrian)
    labels = np.where(unsure, truth.pedestrian, truth.labels)
    return replace(truth, labels=labels, ignore=truth.ignore | unsure | ~counted)


def miss_curve(matches: Matches, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False positives per image and the miss rate after each hit, from (0, 1). Empty frames count."""
    hits, false, objects = matches.curve(matches.truth.pedestrian, weights)
    if not objects:
        return np.zeros(1), np.full(1, np.nan)
    return np.append(0, false / weights.sum()), np.append(1, 1 - hits / objects)


def miss_rates(matches: Matches, weights: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The miss rate at each of these numbers of false positives per image."""
    per_image, missed = miss_curve(matches, weights)
    return missed[per_image.searchsorted(references, side="right") - 1]


def log_average_miss_rate(matches: Matches, weights: np.ndarray) -> float:
    """In percent; NaN if no object counts."""
    return 100 * float(np.exp(np.log(np.maximum(miss_rates(matches, weights, REFERENCES), 1e-10)).mean()))
