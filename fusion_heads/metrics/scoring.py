"""The metrics by name."""

from dataclasses import dataclass

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.metrics.average_precision import class_precisions
from fusion_heads.metrics.matching import Matches, match
from fusion_heads.metrics.miss_rate import SETTINGS, in_setting, log_average_miss_rate
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels

METRICS = ("miss-rate", "voc07", "voc", "coco")
_COCO_IOUS = np.linspace(0.5, 0.95, 10)


@dataclass(frozen=True)
class Metric:
    """`setting` is for the miss rate; `cap`, the most detections of a class in an image, is for COCO AP."""

    name: str
    setting: str = "reasonable"
    cap: int = 100

    def __post_init__(self) -> None:
        if self.name not in METRICS:
            raise InputError(f"Unknown metric {self.name!r}. Use one of {', '.join(METRICS)}.")
        if self.setting not in SETTINGS:
            raise InputError(f"Unknown setting {self.setting!r}. Use one of {', '.join(SETTINGS)}.")
        if self.cap < 1:
            raise InputError(f"cap must be at least 1, not {self.cap}.")

    @property
    def lower_is_better(self) -> bool:
        return self.name == "miss-rate"

    def match(self, truth: Labels, table: Detections) -> Matches:
        if self.name == "miss-rate":
            return next(match(in_setting(truth, self.setting), table))
        return next(match(truth, table, cap=self.cap) if self.name == "coco" else match(truth, table, voc=True))

    def headline(self, matches: Matches, weights: np.ndarray | None = None) -> float:
        """The miss rate or AP50, with frame i counted `weights[i]` times. NaN if no object counts."""
        weights = np.ones(len(matches.truth.images)) if weights is None else weights
        if self.name == "miss-rate":
            return log_average_miss_rate(matches, weights)
        by_class = class_precisions(matches, weights, self.name)
        return sum(by_class.values()) / len(by_class) if by_class else np.nan

    def score(self, truth: Labels, table: Detections) -> dict[str, float]:
        """Scores in percent, over every frame of `truth`. A class or tag with no object has no entry.

        The miss rate gives `all` and one for each tag. The others give `AP50`, `AP50/<class>` and `AP50@<tag>`,
        and `coco` also `AP` and `AP75`.
        """
        matches = self.match(truth, table)
        overall = self.headline(matches)
        if np.isnan(overall):
            raise InputError(f"{truth.path}: no labelled object counts under {self}. Check the labels and setting.")
        by_tag = {tag: self.headline(matches, mask.astype(float)) for tag, mask in truth.tags.items()}
        by_tag = {tag: value for tag, value in by_tag.items() if not np.isnan(value)}
        if self.name == "miss-rate":
            return {"all": overall} | by_tag
        scores = {"AP50": overall}
        if self.name == "coco":
            levels = [self.headline(level) for level in match(truth, table, cap=self.cap, ious=_COCO_IOUS)]
            scores |= {"AP": float(np.mean(levels)), "AP75": levels[5]}
        by_class = class_precisions(matches, np.ones(len(truth.images)), self.name)
        scores |= {f"AP50/{truth.classes[category]}": value for category, value in by_class.items()}
        return scores | {f"AP50@{tag}": value for tag, value in by_tag.items()}
