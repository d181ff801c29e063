"""The counts behind every curve, for all classes and many weightings of the frames at once.

R weightings, H hits, K classes. A weighting [I] says how often each frame counts, as in a resample or under a tag.
"""

from typing import NamedTuple

import numpy as np

from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.groups import runs


class Counts(NamedTuple):
    hits: np.ndarray  # [R, H] the hits of its class so far, at each hit
    detections: np.ndarray  # [R, H] the same for hits and false positives together
    objects: np.ndarray  # [R, K]


class HitCounter:
    """Takes the frame and class [N] of the counted detections, by class and then best first, and the hits [H]."""

    def __init__(self, truth: Labels, frame: np.ndarray, classes: np.ndarray, hits: np.ndarray) -> None:
        self._truth, self._frame, self._hits = truth, frame, hits
        self.hit_class = classes.take(hits)  # [H] into the classes of `truth`
        self.starts, self.lengths = runs(self.hit_class)  # of each class that has a hit
        self._first_detections = classes.searchsorted(self.hit_class[self.starts])

    def __len__(self) -> int:
        return len(self._frame) + len(self._truth.boxes)

    def counts(self, weights: np.ndarray | None) -> Counts:
        """`weights` is [R, I]. None stands for one weighting, in which every frame counts once."""
        object_frames, class_edges = self._truth.objects_by_class
        if weights is None:
            hits = np.arange(1, len(self._hits) + 1) - self.starts.repeat(self.lengths)
            detections = self._hits + 1 - self._first_detections.repeat(self.lengths)
            return Counts(hits[None], detections[None], np.diff(class_edges)[None])

        total = _running_total(weights, self._frame.take(self._hits))
        hits = total[:, 1:] - total.take(self.starts, axis=1).repeat(self.lengths, axis=1)
        total = _running_total(weights, self._frame)
        before = total.take(self._first_detections, axis=1).repeat(self.lengths, axis=1)
        detections = total.take(self._hits + 1, axis=1) - before
        objects = np.diff(_running_total(weights, object_frames).take(class_edges, axis=1))
        return Counts(hits, detections, objects)


def _running_total(weights: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """[R, 1 + N] the sum of the weights of the first n of `frames`."""
    total = np.zeros((len(weights), 1 + len(frames)), dtype=weights.dtype)
    np.cumsum(weights.take(frames, axis=1), axis=1, out=total[:, 1:])
    return total
