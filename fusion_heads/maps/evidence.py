"""What masks that have been moved back say about each detection, and about objects that no detection covers."""

from typing import Any, NamedTuple

import numpy as np

from fusion_heads.maps.realignment import Realignment
from fusion_heads.maps.views import Masks, View, in_views
from fusion_heads.structures.boxes import area
from fusion_heads.structures.detections import Detections, concatenate

_CLOSE = 0.3  # the IoU with an object of the mask from which a box can be beaten to it by another
_COVERED = 0.6  # the IoU with a detection from which an object is not proposed


class _Proposals(NamedTuple):
    """The objects of one class in one frame that no detection covers."""

    frame: Any
    detections: Detections
    doubts: np.ndarray


def mask_evidence(detections: Detections, masks: Masks, reach: float, propose: bool) -> tuple[Detections, np.ndarray]:
    """The detections, and their evidence [N, 8]. `reach` is the longest shift, as a fraction of the width.

    The columns are whether the class's mask is empty, the five of `_on_mask`, and two that are zero for a detection.
    With `propose`, the uncovered objects of frames that have detections follow, with a score of 0.5. Their two
    columns are 1, and the doubt about their place: log(1 + the shift's likely error over the object's size).
    """
    evidence = np.zeros((len(detections), 8))
    evidence[:, 0] = 1
    proposals = []
    for view, rows, in_view in in_views(detections, masks):
        for label, mask in view.read().items():
            own = in_view.labels == label
            if not (propose or own.any()) or not mask.any():
                continue
            boxes = in_view.boxes[own]
            realignment = Realignment(mask, boxes, in_view.scores[own], reach)
            ious = realignment.overlaps(boxes)
            evidence[rows[own], 0] = 0
            evidence[rows[own], 1:6] = _on_mask(realignment, boxes, ious)
            if propose:
                proposals.append(_uncovered_objects(realignment, ious, view, in_view, label))
    proposals = [proposal for proposal in proposals if len(proposal.detections)]
    if not proposals:
        return detections, evidence
    proposed, proposed_evidence = _each_object_once(proposals, masks)
    return concatenate([detections, proposed]), np.vstack([evidence, proposed_evidence])


def _on_mask(realignment: Realignment, boxes: np.ndarray, ious: np.ndarray) -> np.ndarray:
    """[N, 5]: 1, the mask inside and around each box, its best IoU with an object, and whether another box's is better.

    Each is scaled by the share of the box that the shift leaves in the frame.
    """
    shares = realignment.shares(boxes, realignment.best[None])
    best_iou = ious.max(axis=1)
    best_on_that_object = ious.max(axis=0, initial=0)[ious.argmax(axis=1)]
    beaten = (best_iou > _CLOSE) & (best_iou < best_on_that_object)
    return shares.visible * np.column_stack([np.ones(len(boxes)), shares.inside, shares.around, best_iou, beaten])


def _uncovered_objects(
    realignment: Realignment, ious: np.ndarray, view: View, in_view: Detections, label: int
) -> _Proposals:
    objects = realignment.objects()
    objects = objects[(ious.max(axis=0, initial=0) < _COVERED) & (area(objects) > 0)]
    count = len(objects)
    image = np.repeat(in_view.image[:1], count)
    proposed = Detections(
        image, view.window.to_scene(objects), np.full(count, 0.5), np.full(count, label), seen=in_view.seen
    )
    doubts = np.log1p(realignment.error / np.maximum(area(objects), 1) ** 0.5)
    return _Proposals(view.frame, proposed, doubts)


def _each_object_once(proposals: list[_Proposals], masks: Masks) -> tuple[Detections, np.ndarray]:
    """The proposed boxes and their evidence. Overlapping tiles each propose an object, and one of them keeps it."""
    proposed = concatenate([proposal.detections for proposal in proposals])
    frames = [proposal.frame for proposal in proposals for _ in proposal.doubts]
    kept = np.zeros(len(proposed), bool)
    for view, rows, _ in in_views(proposed, masks):
        kept[rows] = [frames[row] == view.frame for row in rows]
    evidence = np.zeros((len(proposed), 8))
    evidence[:, 6] = 1
    evidence[:, 7] = np.concatenate([proposal.doubts for proposal in proposals])
    return proposed[kept], evidence[kept]
