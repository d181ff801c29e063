"""Bringing a sensor's pixels and boxes onto the reference, which is the modality that the labels were drawn on.

A matrix maps the sensor's pixels to the reference's, as OpenCV's do: the centre of the first pixel is (0, 0).
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion_heads.structures.detections import Detections

if TYPE_CHECKING:
    from fusion_heads.data.manifest_schema import Registration

Extent = tuple[int, int]  # width, height


def size_key(extent: Extent) -> str:
    return f"{extent[0]}x{extent[1]}"


def camera(registration: "Registration") -> tuple[Extent, np.ndarray]:
    """The size that most of the sensor's files have, and its matrix."""
    key, matrix = next(iter(registration["matrices"].items()))
    width, height = map(int, key.split("x"))
    return (width, height), np.array(matrix)


def project(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points [..., 2] through a matrix."""
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    return moved[..., :2] / moved[..., 2:]


def corners(extent: Extent) -> np.ndarray:
    """[4, 2] the outer corners of an image, clockwise."""
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * extent - 0.5


def stretching(box: tuple[float, ...], frame: Extent) -> np.ndarray:
    """The matrix that stretches a box (x1, y1, x2, y2, along pixel edges) over the whole frame."""
    x1, y1, x2, y2 = box
    scale_x, scale_y = frame[0] / (x2 - x1), frame[1] / (y2 - y1)
    return np.array([[scale_x, 0, (0.5 - x1) * scale_x - 0.5], [0, scale_y, (0.5 - y1) * scale_y - 0.5], [0, 0, 1]])


def magnification(matrix: np.ndarray, extent: Extent) -> np.ndarray:
    """[2] the reference's pixels for each of the sensor's, along its x and y, at its centre."""
    centre = np.divide(extent, 2)
    return np.linalg.norm(project(matrix, centre + np.eye(2)) - project(matrix, centre), axis=1)


def shrinking(matrix: np.ndarray, extent: Extent) -> tuple[int, np.ndarray]:
    """The side of the blocks to average first, and the matrix from those blocks to the reference.

    Bilinear sampling alone would skip most pixels of a sensor that is much finer than the reference.
    """
    side = int(np.clip(1.01 / magnification(matrix, extent).max(), 1, min(extent)))
    return side, matrix @ stretching((0, 0, 1, 1), (side, side))


def warp(image: np.ndarray, matrix: np.ndarray, frame: Extent) -> np.ndarray:
    """[H, W, C] on the reference, by bilinear sampling. What the sensor does not see gets the mean of each band."""
    from fusion_heads.compat.opencv import cv2  # slow to import, and boxes do not need it

    height, width, channels = image.shape
    side, matrix = shrinking(matrix, (width, height))
    groups = []
    for start in range(0, channels, 3):  # OpenCV takes a border value for no more than four channels
        group: Any = np.ascontiguousarray(image[: height // side * side, : width // side * side, start : start + 3])
        if side > 1:
            group = cv2.resize(group, (width // side, height // side), interpolation=cv2.INTER_AREA)
        groups.append(cv2.warpPerspective(group, matrix, frame, flags=cv2.INTER_LINEAR, borderValue=cv2.mean(group)))
    return np.dstack(groups)


def unseen(matrix: np.ndarray, extent: Extent, frame: Extent) -> np.ndarray:
    """[H, W, 1] whether each pixel of the reference is outside the sensor's view."""
    from fusion_heads.compat.opencv import cv2

    return cv2.warpPerspective(np.ones(extent[::-1], np.uint8), matrix, frame, flags=cv2.INTER_NEAREST)[..., None] == 0


def is_seen(matrix: np.ndarray, extent: Extent, points: np.ndarray) -> np.ndarray:
    """[...] whether the sensor sees each of the reference's points [..., 2]."""
    with np.errstate(divide="ignore", invalid="ignore"):
        own = project(np.linalg.inv(matrix), points) + 0.5
    return np.asarray(((own >= 0) & (own <= extent)).all(axis=-1))


def grid(frame: Extent, steps: int = 65) -> np.ndarray:
    """[steps * steps, 2] points across a frame, with its corner pixels among them."""
    xs, ys = np.meshgrid(np.linspace(0, frame[0] - 1, steps), np.linspace(0, frame[1] - 1, steps))
    return np.column_stack([xs.ravel(), ys.ravel()])


def onto_reference(detections: Detections, matrix: np.ndarray, frame: Extent) -> Detections:
    """Detections in a sensor's own pixels, in those of the reference. Boxes are clipped to it.

    A box follows the middles of its sides. Its corners are mostly background, and would widen it at any rotation.
    """
    x1, y1, x2, y2 = detections.boxes.T
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    middles = np.array([[x1, y], [x, y1], [x2, y], [x, y2]]).transpose(2, 0, 1)  # [N, 4, 2]
    moved = project(matrix, middles - 0.5) + 0.5
    boxes = np.hstack([moved.min(axis=1), moved.max(axis=1)])
    variances = detections.variances
    if variances is not None:
        steps = project(matrix, middles[:, :, None] - 0.5 + np.eye(2)) + 0.5 - moved[:, :, None]  # [N, 4, 2, 2]
        across = steps[:, [0, 1, 2, 3], [0, 1, 0, 1]]  # [N, 4, 2] how each side moves with its own coordinate
        by_side = variances * (across**2).sum(axis=2)
        sides = np.hstack([moved.argmin(axis=1), moved.argmax(axis=1)])  # a turned sensor's left is not the frame's
        variances = np.take_along_axis(by_side, sides, axis=1)
    return replace(detections, boxes=boxes.clip(0, np.tile(frame, 2)), variances=variances)
