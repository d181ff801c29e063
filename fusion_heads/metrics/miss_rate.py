"""KAIST's log-average miss rate."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fusion_heads.metrics.matching import Matches, match
from fusion_heads.metrics.protocol import Protocol
from fusion_heads.structures.detections import Detections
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


class MissRate(Protocol):
    key = "all"
    lower_is_better = True

    def __init__(self, setting: str, cap: int) -> None:
        super().__init__(setting, cap)
        self.title = f"Log-average miss rate (%), {setting} setting"

    def headlines(self, matches: Matches, weights: np.ndarray | None) -> np.ndarray:
        missed = miss_rates(matches, weights, REFERENCES)
        return 100 * np.exp(np.log(np.maximum(missed, 1e-10)).mean(axis=1))

    def match(self, truth: Labels, detections: Detections, ious: Iterable[float]) -> Iterator[Matches]:
        return match(in_setting(truth, self.setting), detections, ious=ious)

    def tag_key(self, tag: str) -> str:
        return tag


def in_setting(truth: Labels, setting: str) -> Labels:
    """The labels with every box outside the setting, or within 5 pixels of the border, as an ignore region."""
    least, greatest, occlusions = SETTINGS[setting]
    left, top, right, bottom = truth.boxes.T
    frame_width, frame_height = truth.sizes.take(truth.frame, axis=0).T
    height = (bottom - top).round(6)
    inside = (left >= MARGIN) & (top >= MARGIN) & (right <= frame_width - MARGIN) & (bottom <= frame_height - MARGIN)
    counted = inside & (height >= least) & (height <= greatest) & np.isin(truth.occlusion, occlusions)
    person = truth.pedestrian
    others = [key for key, name in truth.classes.items() if name.casefold() in _IGNORED_CLASSES and key != person]
    unsure = np.isin(truth.labels, others)
    return replace(truth, labels=np.where(unsure, person, truth.labels), ignore=truth.ignore | unsure | ~counted)


def miss_curves(matches: Matches, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """[R, 1 + H] false positives per image and the miss rate after each hit, from (0, 1). Empty frames count."""
    truth, counter = matches.truth, matches.counter
    person = list(truth.classes).index(truth.pedestrian)
    own = slice(*counter.hit_class.searchsorted([person, person + 1]))
    hits, detections, objects = counter.counts(weights)
    start = np.zeros((len(hits), 1))
    false = np.hstack([start, detections[:, own] - hits[:, own]])
    hits = np.hstack([start, hits[:, own]])
    frames = len(truth.images) if weights is None else weights.sum(axis=1, keepdims=True)
    people = objects[:, [person]]
    return false / np.maximum(frames, 1e-300), 1 - hits / np.where(people > 0, people, np.nan)


def miss_rates(matches: Matches, weights: np.ndarray | None, references: np.ndarray) -> np.ndarray:
    """[R, len(references)] the miss rate at each of these numbers of false positives per image."""
    curves = zip(*miss_curves(matches, weights), strict=True)
    return np.array([missed[per_image.searchsorted(references, side="right") - 1] for per_image, missed in curves])
