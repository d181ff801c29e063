"""Deciding which detections are hits, for every frame and class at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.structures.boxes import area, intersection, overlap
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.groups import first_maximum, ranges, ranked, runs

IOU = 0.5
_PAIRS = 1_000_000  # box pairs held at a time


@dataclass(frozen=True)
class Matches:
    """The detections that count, best first; equal scores are in frame order."""

    rows: np.ndarray  # [N] into the table
    frame: np.ndarray  # [N]
    labels: np.ndarray  # [N]
    hit: np.ndarray  # [N] true or false positive
    truth: Labels

    def curve(self, category: int, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """A class's hits and false positives so far at each hit, and its objects. Frame i counts `weights[i]` times."""
        frame, hits, objects = self._by_class[category]
        weight = weights.take(frame)
        hits = hits[weight[hits] > 0]
        found = weight[hits].cumsum()
        return found, weight.cumsum()[hits] - found, float(weights.take(objects).sum())

    @cached_property
    def _by_class(self) -> dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each class's detections' frames, the places of its hits among them, and its objects' frames."""
        truth, result = self.truth, {}
        for category in truth.classes:
            own, objects = np.flatnonzero(self.labels == category), (truth.labels == category) & ~truth.ignore
            result[category] = self.frame[own], np.flatnonzero(self.hit[own]), truth.frame[objects]
        return result


def _checked_frames(truth: Labels, table: Detections) -> np.ndarray:
    """Each detection's frame. What no metric can score is refused."""
    frame = truth.frames_of(table.image)
    if (frame < 0).any():
        raise InputError(f"Image {table.image[frame.argmin()]} is not in {truth.path}. Check the split.")
    if not (known := np.isin(table.labels, list(truth.classes))).all():
        raise InputError(f"Category {table.labels[known.argmin()]} is not in {truth.path}. Check the class list.")
    if not table.is_finite():
        raise InputError("A detection has a box or score that is NaN or infinite.")
    return frame


def match(
    truth: Labels, table: Detections, voc: bool = False, cap: int | None = None, ious: Iterable[float] = (IOU,)
) -> Iterator[Matches]:
    """Match in each frame and class by falling score, using at most `cap` detections of each, at each t of `ious`.

    No t is under 0.5.
    KAIST and COCO: a detection takes the free counted box of highest IoU >= t, the later one in a tie. Failing
    that it is dropped if that share of it lies in an ignore region.
    With `voc`: sizes gain a pixel, and a detection looks only at the box of highest IoU > 0.5. It is dropped if that
    box is difficult, and false if that box is taken.
    """
    frame, classes = _checked_frames(truth, table), np.array(list(truth.classes))
    group = frame * len(classes) + classes.searchsorted(table.labels)
    rows = ranked(table, group)
    if cap is not None:
        starts, lengths = runs(group[rows])
        rows = rows[ranges(starts, lengths.clip(max=cap))]
    group, pixel = group[rows], np.array([0, 0, voc, voc])
    truth_group = truth.frame * len(classes) + classes.searchsorted(truth.labels)

    ignored = np.zeros(len(rows))  # the largest share of each detection in one ignore region
    found = [(np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64), np.empty(0))]
    for own, box in _pairs(group, truth_group):
        a, b = table.boxes.take(rows[own], axis=0) + pixel, truth.boxes.take(box, axis=0) + pixel
        iou, ignore = overlap(a, b), truth.ignore[box]
        if voc:
            best = first_maximum(iou, *runs(own))
            best = best[iou[best] > IOU]
            ignored[own[best[ignore[best]]]] = 1
            close = best[~ignore[best]]
        else:
            share = intersection(a, b) / np.maximum(area(a), 1e-300)
            inside = np.flatnonzero(ignore & (share >= IOU))
            np.maximum.at(ignored, own[inside], share[inside])
            close = np.flatnonzero(~ignore & (iou >= IOU))
        found.append((own[close], box[close], iou[close]))

    own, box, iou = map(np.concatenate, zip(*found, strict=True))
    preferred = np.lexsort([-box, -iou, own])
    for threshold in ious:
        close = preferred[iou[preferred] >= threshold]
        hit = _assign(own[close], box[close], group, len(truth_group))
        counted = np.flatnonzero(hit | (ignored < threshold))
        counted = counted[np.argsort(-table.scores[rows[counted]], kind="stable")]
        yield Matches(rows[counted], frame[rows[counted]], table.labels[rows[counted]], hit[counted], truth)


def _pairs(group: np.ndarray, truth_group: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of (detection, labelled box) in the same group, by detection and then in the labels' order."""
    order = np.argsort(truth_group, kind="stable")
    first, last = (truth_group[order].searchsorted(group, side) for side in ("left", "right"))
    for start, length in zip(*runs((last - first).cumsum() // _PAIRS), strict=True):
        own = np.arange(start, start + length)
        counts = last[own] - first[own]
        if counts.any():
            yield own.repeat(counts), order[ranges(first[own], counts)]


def _assign(own: np.ndarray, box: np.ndarray, group: np.ndarray, boxes: int) -> np.ndarray:
    """Greedy matching of pairs in order of preference: each pass settles the best waiting detection of every group."""
    hit, taken = np.zeros(len(group), dtype=bool), np.zeros(boxes, dtype=bool)
    while len(own):
        first, _ = runs(group[own])
        hit[own[first]] = taken[box[first]] = True
        waiting = ~hit[own] & ~taken[box]
        own, box = own[waiting], box[waiting]
    return hit
