"""The metrics by name."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.metrics import average_precision, miss_rate
from fusion_heads.metrics.matching import IOU, Matches, frames_and_classes
from fusion_heads.metrics.protocol import Protocol
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.join import joined

PROTOCOLS: dict[str, type[Protocol]] = {
    "miss-rate": miss_rate.MissRate,
    "voc07": average_precision.Voc07,
    "voc": average_precision.Voc,
    "coco": average_precision.CocoAP,
}
METRICS = tuple(PROTOCOLS)


@dataclass(frozen=True)
class Metric:
    """`setting` is for the miss rate; `cap`, the most detections of a class in an image, is for COCO AP.

    Every method that takes labels and detections first joins the detections to the labels.
    """

    name: str
    setting: str = "reasonable"
    cap: int = 100

    def __post_init__(self) -> None:
        if self.name not in PROTOCOLS:
            raise InputError(f"Unknown metric {self.name!r}. Use one of {', '.join(PROTOCOLS)}.")
        if self.setting not in miss_rate.SETTINGS:
            raise InputError(f"Unknown setting {self.setting!r}. Use one of {', '.join(miss_rate.SETTINGS)}.")
        if self.cap < 1:
            raise InputError(f"cap must be at least 1, not {self.cap}.")

    @property
    def protocol(self) -> Protocol:
        return PROTOCOLS[self.name](self.setting, self.cap)

    @property
    def lower_is_better(self) -> bool:
        return self.protocol.lower_is_better

    def match(self, truth: Labels, detections: Detections) -> Matches:
        return self.match_levels(truth, detections, [IOU])[0]

    def match_levels(self, truth: Labels, detections: Detections, ious: Iterable[float]) -> list[Matches]:
        """The matches at each IoU from 0.5 up, for little more than the cost of one."""
        return list(self.protocol.match(truth, joined(detections, truth), ious))

    def headline(self, matches: Matches, weights: np.ndarray | None = None) -> float:
        """The miss rate or AP, with frame i counted `weights[i]` times. NaN if no object counts."""
        rows = None if weights is None else np.asarray(weights, dtype=np.float64)[None]
        return float(self.protocol.headlines(matches, rows)[0])

    def score(self, truth: Labels, detections: Detections) -> dict[str, float]:
        """Scores in percent, over every frame of `truth`. A class or tag with no object has no entry.

        The miss rate gives `all` and one for each tag. The others give `AP50`, `AP50/<class>` and `AP50@<tag>`,
        and `coco` also `AP` and `AP75`.
        """
        protocol = self.protocol
        levels = self.match_levels(truth, detections, protocol.ious())
        overall = self.headline(levels[0])
        if np.isnan(overall):
            raise InputError(f"{truth.path}: no labelled object counts under {self}. Check the labels and setting.")
        scores = {protocol.key: overall} | protocol.details(levels)
        for tag, frames in truth.tags.items():
            value = self.headline(levels[0], frames)
            if not np.isnan(value):
                scores[protocol.tag_key(tag)] = value
        return scores

    def cap_warning(self, truth: Labels, detections: Detections) -> str | None:
        """A sentence that says how many detections the cap leaves out, or None if it leaves out none."""
        if not self.protocol.capped:
            return None
        frame, classes = frames_and_classes(truth, joined(detections, truth))
        _, sizes = np.unique(frame * len(truth.classes) + classes, return_counts=True)
        cut = int((sizes - self.cap).clip(min=0).sum())
        if not cut:
            return None
        return (
            f"The cap of {self.cap} detections of a class in a frame leaves {cut:,} of {len(detections):,} unscored; "
            f"the fullest frame has {sizes.max():,}."
        )
