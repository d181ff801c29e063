"""What a metric must say about itself. Tags, resampling, intervals and the commands then work for it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from fusion_heads.metrics.matching import Matches, match
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels


class Protocol(ABC):
    title: str  # above the scores that `eval` prints
    key: str  # of the headline among the scores
    lower_is_better = False
    capped = False  # whether only the best `cap` detections of a class in a frame count

    def __init__(self, setting: str, cap: int) -> None:
        self.setting, self.cap = setting, cap

    @abstractmethod
    def headlines(self, matches: Matches, weights: np.ndarray | None) -> np.ndarray:
        """[R] the headline in percent, or NaN if no object counts. `weights` is as for `matches.counter.counts`."""

    def match(self, truth: Labels, detections: Detections, ious: Iterable[float]) -> Iterator[Matches]:
        return match(truth, detections, cap=self.cap if self.capped else None, ious=ious)

    def ious(self) -> Iterable[float]:
        """The thresholds that `details` needs. The headline is read at the first."""
        return (0.5,)

    def details(self, levels: list[Matches]) -> dict[str, float]:
        """The scores besides the headline, from the matches at each of `ious`."""
        return {}

    def tag_key(self, tag: str) -> str:
        return f"{self.key}@{tag}"
