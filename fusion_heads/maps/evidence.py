"""What masks that have been moved back say about each detection, and about objects that no detection covers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fusion_heads.maps.realignment import Realignment
from fusion_heads.maps.views import Masks, View, in_views, views_of
from fusion_heads.structures.boxes import area
from fusion_heads.structures.detections import Detections, concatenate

_CLOSE = 0.3  # the IoU with an object of the mask from which a box can be beaten to it by another
_COVERED = 0.6  # the IoU with a detection from which an object is not proposed
# Whether the class's mask is empty; the five of `_on_mask`; and, for a proposed box, 1 and the doubt about its place:
# log(1 + the shift's likely error over the object's size).
COLUMNS = ("absent", "visible", "inside", "around", "overlap", "beaten", "proposed", "doubt")


class Evidence(NamedTuple):
    detections: Detections
    columns: np.ndarray  # [N, 8]; see COLUMNS
    view_numbers: np.ndarray  # [N] equal for the detections of one frame or tile

    def column(self, name: str) -> np.ndarray:
        return self.columns[:, COLUMNS.index(name)]


class _Proposals(NamedTuple):
    """The objects of one class in one frame that no detection covers."""

    frame: Any
    view_number: int
    detections: Detections
    doubts: np.ndarray


def mask_evidence(
    detections: Detections, masks: Masks, reach: float, propose: bool = False, everywhere: bool = True
) -> Evidence:
    """`reach` is the longest shift, as a fraction of the width.

    With `propose`, the masks' uncovered objects follow the detections, with a score of 0.5. They come from every frame
    that the detector saw or, without `everywhere`, only from frames that have a detection.
    """
    columns = np.zeros((len(detections), len(COLUMNS)))
    columns[:, COLUMNS.index("absent")] = 1
    view_numbers = np.zeros(len(detections), int)
    proposals = []
    views = [(detections.image[rows[0]], view, rows, own) for view, rows, own in in_views(detections, masks)]
    if propose and everywhere:
        unvisited = _other_views(detections, masks, {view.frame for _, view, _, _ in views})
        views += [(image, view, view_numbers[:0], detections[:0]) for image, view in unvisited]
    for number, (image, view, rows, in_view) in enumerate(views):
        view_numbers[rows] = number
        for label, mask in view.read().items():
            own = in_view.labels == label
            if not (propose or own.any()) or not mask.any():
                continue
            boxes = in_view.boxes[own]
            realignment = Realignment(mask, boxes, in_view.scores[own], reach)
            ious = realignment.overlaps(boxes)
            columns[rows[own], 0] = 0
            columns[rows[own], 1:6] = _on_mask(realignment, boxes, ious)
            if propose:
                proposals.append(_uncovered_objects(realignment, ious, image, view, number, label))
    proposals = [proposal for proposal in proposals if len(proposal.detections)]
    if not proposals:
        return Evidence(detections, columns, view_numbers)
    proposed = _each_object_once(proposals, masks)
    return Evidence(
        replace(concatenate([detections, proposed.detections]), seen=detections.seen),
        np.vstack([columns, proposed.columns]),
        np.concatenate([view_numbers, proposed.view_numbers]),
    )


def _other_views(detections: Detections, masks: Masks, visited: set[Any]) -> Iterator[tuple[Any, View]]:
    """The views of the images that the detector saw, but for the frames `visited`, each with its image's id."""
    given = {str(image): views for image, views in masks.items()}
    visited_frames = set(map(str, visited))
    images = np.array(list(masks)) if detections.seen is None else detections.seen
    if len(detections) and detections.image.dtype.kind == "i":  # the masks may be under 7 or "7"
        images = images.astype(int)
    for image in images:
        for view in views_of(image, given.get(str(image), [])):
            if str(view.frame) not in visited_frames:
                yield image, view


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
    realignment: Realignment, ious: np.ndarray, image: Any, view: View, view_number: int, label: int
) -> _Proposals:
    objects = realignment.objects()
    objects = objects[(ious.max(axis=0, initial=0) < _COVERED) & (area(objects) > 0)]
    count = len(objects)
    proposed = Detections(
        np.full(count, image), view.window.to_scene(objects), np.full(count, 0.5), np.full(count, label)
    )
    doubts = np.log1p(realignment.error / np.maximum(area(objects), 1) ** 0.5)
    return _Proposals(view.frame, view_number, proposed, doubts)


def _each_object_once(proposals: list[_Proposals], masks: Masks) -> Evidence:
    """The proposed boxes and their evidence. Overlapping tiles each propose an object, and one of them keeps it."""
    proposed = concatenate([proposal.detections for proposal in proposals])
    frames = [str(proposal.frame) for proposal in proposals for _ in proposal.doubts]
    kept = np.zeros(len(proposed), bool)
    for view, rows, _ in in_views(proposed, masks):
        kept[rows] = [frames[row] == str(view.frame) for row in rows]
    columns = np.zeros((len(proposed), len(COLUMNS)))
    columns[:, COLUMNS.index("proposed")] = 1
    columns[:, COLUMNS.index("doubt")] = np.concatenate([proposal.doubts for proposal in proposals])
    view_numbers = np.array([proposal.view_number for proposal in proposals for _ in proposal.doubts])
    return Evidence(proposed[kept], columns[kept], view_numbers[kept])
