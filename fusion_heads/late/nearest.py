"""Which labelled object each detection lies on, for fitting how good its box is."""

import numpy as np

from fusion_heads.structures.boxes import box_iou
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.groups import first_maximum, pairs, runs


def nearest_objects(labels: Labels, detections: Detections) -> tuple[np.ndarray, np.ndarray]:
    """For each detection [N], the counted box of its frame and class that it overlaps most, or -1, and that IoU."""
    classes = np.array(sorted(labels.classes))
    group = labels.frames_of(detections.image) * len(classes) + classes.searchsorted(detections.labels)
    counted = np.flatnonzero(~labels.ignore)
    object_group = labels.frame[counted] * len(classes) + classes.searchsorted(labels.labels[counted])

    nearest, nearest_iou = np.full(len(detections), -1), np.zeros(len(detections))
    for own, box in pairs(group, object_group):
        iou = box_iou(detections.boxes.take(own, axis=0), labels.boxes.take(counted[box], axis=0))
        best = first_maximum(iou, *runs(own))
        nearest[own[best]] = counted[box[best]]
        nearest_iou[own[best]] = iou[best]
    return nearest, nearest_iou
