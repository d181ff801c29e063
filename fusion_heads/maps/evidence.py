"""What masks that have been moved back say about each detection, and about objects that no detection covers."""

import numpy as np

from fusion_heads.maps.realignment import Realignment
from fusion_heads.maps.views import Masks, in_views
from fusion_heads.structures.boxes import area
from fusion_heads.structures.detections import Detections, concatenate

_CLOSE = 0.3  # the IoU with an object of the mask from which a box can be beaten to it by another
_COVERED = 0.6  # the IoU with a detection from which an object is not proposed


def mask_evidence(table: Detections, masks: Masks, reach: float, propose: bool) -> tuple[Detections, np.ndarray]:
    """The detections, and their evidence [N, 8]. `reach` is the longest shift, as a fraction of the width.

    The columns are whether the class's mask is empty, the five of `_on_mask`, and two that are zero for a detection.
    With `propose`, the uncovered objects of frames that have detections follow, with a score of 0.5. Their two
    columns are 1, and the doubt about their place: log(1 + the shift's likely error over the object's size).
    """
    evidence = np.zeros((len(table), 8))
    evidence[:, 0] = 1
    proposals, doubts, frames = [], [], []
    for view, rows, found in in_views(table, masks):
        for label, mask in view.read().items():
            own = found.labels == label
            if not (propose or own.any()) or not mask.any():
                continue
            aligned = Realignment(mask, found.boxes[own], found.scores[own], reach)
            overlaps = aligned.overlaps(found.boxes[own])
            evidence[rows[own], 0], evidence[rows[own], 1:6] = 0, _on_mask(aligned, found.boxes[own], overlaps)
            objects = aligned.objects()
            objects = objects[propose & (overlaps.max(axis=0, initial=0) < _COVERED) & (area(objects) > 0)]
            if count := len(objects):
                image, labels = np.repeat(found.image[:1], count), np.full(count, label)
                proposals.append(
                    Detections(image, view.window.to_scene(objects), np.full(count, 0.5), labels, seen=table.seen)
                )
                doubts.append(np.log1p(aligned.error / np.maximum(area(objects), 1) ** 0.5))
                frames += [view.frame] * count
    if not proposals:
        return table, evidence
    proposed, kept = concatenate(proposals), np.zeros(len(frames), bool)
    for view, rows, _ in in_views(proposed, masks):  # overlapping tiles each propose an object, and one keeps it
        kept[rows] = [frames[row] == view.frame for row in rows]
    more = np.column_stack([np.zeros((len(kept), 6)), np.ones(len(kept)), np.concatenate(doubts)])
    return concatenate([table, proposed[kept]]), np.vstack([evidence, more[kept]])


def _on_mask(aligned: Realignment, boxes: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """[N, 5]: 1, the mask inside and around each box, its best IoU with an object, and whether another box's is better.

    Each is scaled by the share of the box that the shift leaves in the frame.
    """
    on, best = aligned.fit(boxes, aligned.best[None]), overlaps.max(axis=1)
    beaten = (best > _CLOSE) & (best < overlaps.max(axis=0, initial=0)[overlaps.argmax(axis=1)])
    return on.visible * np.column_stack([np.ones(len(boxes)), on.inside, on.around, best, beaten])
