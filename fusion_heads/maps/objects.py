"""The objects of a mask, which are its connected parts, as boxes."""

from dataclasses import replace

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.tiling import merge_windows
from fusion_heads.maps.views import Masks, View, views_of
from fusion_heads.structures.boxes import area, from_xywh
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.names import ImageId, Names

_EVEN_AREA = 100  # in pixels, of a box that scores 0.5


def object_bounds(mask: np.ndarray) -> np.ndarray:
    """[P, 4] the bounds of each connected part of `mask` [H, W]."""
    mask = mask.astype(np.uint8, copy=False)
    x, y, w, h = cv2.boundingRect(mask)
    filled = mask[y : y + h + 1, x : x + w + 1]
    _, _, statistics, _ = cv2.connectedComponentsWithStats(filled, connectivity=4)
    bounds = statistics[1:, :4]  # the first row is the background
    return from_xywh(bounds + np.array([x, y, 0, 0.0]))


def mask_detections(masks: Masks, names: Names | None = None) -> Detections:
    """A detection for each object of each class's mask. Larger ones score higher, as specks are seldom objects."""
    by_image = []
    for image, given in masks.items():
        views = views_of(image, given)
        by_image.append(merge_windows([view.window for view in views], [_in_view(image, view) for view in views]))
    return replace(concatenate(by_image), names=names)


def _in_view(image: ImageId, view: View) -> Detections:
    by_label = {label: object_bounds(mask) for label, mask in view.read().items()}
    boxes = np.vstack([np.zeros((0, 4)), *by_label.values()])
    labels = np.repeat(np.array(list(by_label), int), [len(own) for own in by_label.values()])
    return Detections(np.full(len(boxes), image), boxes, area(boxes) / (area(boxes) + _EVEN_AREA), labels)
