"""Deciding which detections are hits, for every frame and class at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.metrics.counts import HitCounter
from fusion_heads.structures.boxes import area, intersection
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.groups import first_maximum, pairs, ranges, ranked, runs, stable_order

IOU = 0.5


@dataclass(frozen=True)
class RankedDetections:
    """What the matches at every IoU share: the detections within the cap, best first, equal scores in frame order."""

    rows: np.ndarray  # [N] into the detections
    frame: np.ndarray  # [N] into the frames of `truth`
    classes: np.ndarray  # [N] into the classes of `truth`
    truth: Labels

    @cached_property
    def by_class(self) -> np.ndarray:
        return stable_order(self.classes)


@dataclass(frozen=True)
class Matches:
    """The matches at one IoU. `rows`, `frame`, `labels` and `hit` describe the detections that count, best first."""

    ranking: RankedDetections
    is_hit: np.ndarray  # [N] for each detection of the ranking
    is_false: np.ndarray  # [N] a detection that is neither lies in an ignore region

    @property
    def truth(self) -> Labels:
        return self.ranking.truth

    @cached_property
    def rows(self) -> np.ndarray:
        return self.ranking.rows[self._counted]

    @cached_property
    def frame(self) -> np.ndarray:
        return self.ranking.frame[self._counted]

    @cached_property
    def labels(self) -> np.ndarray:
        return self.truth.categories[self.ranking.classes[self._counted]]

    @cached_property
    def hit(self) -> np.ndarray:
        return self.is_hit[self._counted]

    @cached_property
    def counter(self) -> HitCounter:
        ranking, order = self.ranking, self.ranking.by_class
        counted = order.compress((self.is_hit | self.is_false).take(order))
        hits = np.flatnonzero(self.is_hit.take(counted))
        return HitCounter(self.truth, ranking.frame.take(counted), ranking.classes.take(counted), hits)

    @cached_property
    def _counted(self) -> np.ndarray:
        return np.flatnonzero(self.is_hit | self.is_false)


def match(
    truth: Labels, detections: Detections, voc: bool = False, cap: int | None = None, ious: Iterable[float] = (IOU,)
) -> Iterator[Matches]:
    """Match in each frame and class by falling score, using at most `cap` detections of each, at each t of `ious`.

    The detections are on the labels' ids, and no t is under 0.5.
    KAIST and COCO: a detection takes the free counted box of highest IoU >= t, the later one in a tie. Failing
    that it is dropped if that share of it lies in an ignore region.
    With `voc`: sizes gain a pixel, and a detection looks only at the box of highest IoU > 0.5. It is dropped if that
    box is difficult, and false if that box is taken.
    """
    frame, classes = frames_and_classes(truth, detections)
    group = frame * len(truth.classes) + classes
    rows = ranked(detections, group)
    if cap is not None:
        starts, lengths = runs(group[rows])
        if lengths.max(initial=0) > cap:
            rows = rows[ranges(starts, lengths.clip(max=cap))]
    own, box, iou, ignored = _candidates(truth, detections.boxes.take(rows, axis=0), group[rows], voc)

    order = _best_first(detections.scores[rows])
    rows, ignored = rows[order], ignored[order]
    ranking = RankedDetections(rows, frame[rows], classes[rows], truth)
    for threshold in ious:
        close = iou >= threshold
        hit = _assign(own[close], box[close], len(rows), len(truth.boxes))[order]
        yield Matches(ranking, hit, ~hit & (ignored < threshold))


def frames_and_classes(truth: Labels, detections: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Each detection's index into the frames and into the classes. What no metric can score is refused."""
    frame, classes = truth.frames_of(detections.image), truth.classes_of(detections.labels)
    if (frame < 0).any():
        raise InputError(f"Image {detections.image[frame.argmin()]} is not in {truth.path}. Check the split.")
    if (classes < 0).any():
        raise InputError(
            f"Category {detections.labels[classes.argmin()]} is not in {truth.path}. Check the class list."
        )
    if not detections.is_finite():
        raise InputError("A detection has a box or score that is NaN or infinite.")
    return frame, classes


def _candidates(truth: Labels, boxes: np.ndarray, group: np.ndarray, voc: bool) -> tuple[np.ndarray, ...]:
    """Detection, labelled box and IoU of each pair that could match, by detection and then by its preference.

    Last comes [N] the largest share of each detection that lies in one ignore region.
    """
    truth_boxes = truth.boxes
    if voc:
        pixel = np.array([0, 0, 1, 1])
        boxes, truth_boxes = boxes + pixel, truth_boxes + pixel
    areas, truth_areas = np.maximum(area(boxes), 1e-300), area(truth_boxes)
    left, right = boxes[:, 0].copy(), boxes[:, 2].copy()
    truth_left, truth_right = truth_boxes[:, 0].copy(), truth_boxes[:, 2].copy()
    truth_group = truth.frame * len(truth.classes) + truth.classes_of(truth.labels)

    ignored = np.zeros(len(boxes))
    batches = [(np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64), np.empty(0))]
    for own, box in pairs(group, truth_group):
        # Most pairs lie side by side, which two of their four coordinates show.
        near = np.flatnonzero((left.take(own) < truth_right.take(box)) & (truth_left.take(box) < right.take(own)))
        if not len(near):
            continue
        own, box = own.take(near), box.take(near)
        shared = intersection(boxes.take(own, axis=0), truth_boxes.take(box, axis=0))
        iou = shared / (areas[own] + truth_areas[box] - shared)
        ignore = truth.ignore[box]
        if voc:
            best = first_maximum(iou, *runs(own))
            best = best[iou[best] > IOU]
            ignored[own[best[ignore[best]]]] = 1
            close = best[~ignore[best]]
        else:
            np.maximum.at(ignored, own[ignore], shared[ignore] / areas[own[ignore]])
            close = np.flatnonzero(~ignore & (iou >= IOU))
        batches.append((own[close], box[close], iou[close]))

    own, box, iou = map(np.concatenate, zip(*batches, strict=True))
    _, lengths = runs(own)
    several = np.flatnonzero((lengths > 1).repeat(lengths))  # few detections have a choice, so only they are sorted
    preferred = several[np.lexsort([-box[several], -iou[several], own[several]])]
    box[several], iou[several] = box[preferred], iou[preferred]
    return own, box, iou, ignored


def _assign(own: np.ndarray, box: np.ndarray, detections: int, boxes: int) -> np.ndarray:
    """Greedy matching of pairs in order of preference.

    Each pass gives a detection its first choice if no better detection still waits for that box.
    """
    hit, taken = np.zeros(detections, dtype=bool), np.zeros(boxes, dtype=bool)
    best_waiting = np.empty(boxes, dtype=np.int64)
    while len(own):
        best_waiting[box] = detections
        np.minimum.at(best_waiting, box, own)
        first, _ = runs(own)
        settled = first[best_waiting[box[first]] == own[first]]
        hit[own[settled]] = True
        taken[box[settled]] = True
        waiting = np.flatnonzero(~hit[own] & ~taken[box])
        own, box = own[waiting], box[waiting]
    return hit


def _best_first(scores: np.ndarray) -> np.ndarray:
    """A stable order by falling score. Two unstable sorts are several times faster than NumPy's stable one."""
    order = np.argsort(-scores)
    starts, lengths = runs(scores[order])
    if len(starts) == len(scores):
        return order
    offset = starts.repeat(lengths) * len(scores)
    return np.sort(offset + order) - offset
