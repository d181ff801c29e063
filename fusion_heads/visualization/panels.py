"""A picture of one frame: a panel for each modality, side by side, with the same boxes on each."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.files import replacing
from fusion_heads.structures.detections import Detections

_SIDE = (480, 1600)  # a panel's longer side is scaled into this range, so that its text can be read
_COLUMNS, _GAP, _TITLE = 3, 6, 22
_CROWD = 25


class Mark(NamedTuple):
    box: Sequence[float]
    category: int | None  # from 1; None for an ignore region
    text: str


def detection_marks(table: Detections, classes: Sequence[str], threshold: float) -> list[Mark]:
    shown = table[table.scores >= threshold]
    rows = zip(shown.boxes, shown.labels, shown.scores, strict=True)
    return [Mark(box, label, f"{classes[label - 1]} {score:.2f}") for box, label, score in rows][::-1]


def draw_panels(images: dict[str, np.ndarray], marks: Sequence[Mark]) -> np.ndarray:
    """An 8-bit BGR picture from decoded images [H, W, C] of one size."""
    height, width = next(iter(images.values())).shape[:2]
    scale = np.clip(max(height, width), *_SIDE) / max(height, width)
    height, width = max(1, round(height * scale)), max(1, round(width * scale))
    last = {mark.category: mark for mark in marks}  # in a crowd, one caption names each class
    boxes = [
        (
            [round(float(side) * scale) for side in mark.box],
            _colour(mark.category),
            mark.text * (len(marks) <= _CROWD or mark is last[mark.category]),
        )
        for mark in marks
    ]
    columns = min(len(images), _COLUMNS)
    picture = np.zeros((-(-len(images) // columns) * (height + _TITLE), columns * (width + _GAP) - _GAP, 3), np.uint8)
    for index, (name, image) in enumerate(images.items()):
        panel = cv2.resize(_visible(image), (width, height), interpolation=cv2.INTER_AREA)
        for (x, y, _, _), colour, text in boxes:
            _write(panel, text, x, max(y - 4, 12), colour, 0.45)
        for corners, colour, _ in boxes:
            cv2.rectangle(panel, corners[:2], corners[2:], colour, 2)
        top, left = index // columns * (height + _TITLE) + _TITLE, index % columns * (width + _GAP)
        picture[top : top + height, left : left + width] = panel
        _write(picture, name, left + 4, top - 6, (255, 255, 255), 0.55)
    return picture


def write_picture(path: Path, picture: np.ndarray) -> None:
    with replacing(path) as scratch:
        cv2.imencode(path.suffix, picture)[1].tofile(scratch)


def _visible(image: np.ndarray) -> np.ndarray:
    """8-bit colour stays as it is. Anything else is stretched, and each of several bands gets its own hue."""
    channels = image.shape[2]
    if image.dtype == np.uint8 and channels == 3:
        return np.ascontiguousarray(image)
    sample = image[::4, ::4]
    low, high = np.percentile(sample, [0.1, 99.9])
    if low == high:  # a few small objects on a blank map
        low, high = float(image.min()), float(image.max())
    levels = ((image.astype(np.float32) - np.float32(low)) * np.float32(255 / ((high - low) or 1))).clip(0, 255)
    if channels not in (1, 3):
        hues = np.array([_colour(band + 1) for band in range(channels)], np.float32) / 255
        levels = hues[levels.argmax(axis=2)] * levels.max(axis=2, keepdims=True)
    return cv2.cvtColor(levels.astype(np.uint8), cv2.COLOR_GRAY2BGR) if channels == 1 else levels.astype(np.uint8)


def _colour(category: int | None) -> tuple[int, ...]:
    if category is None:
        return (170, 170, 170)
    hue = np.array([[[(category * 68.75) % 180, 200, 255]]], np.uint8)  # the golden angle keeps neighbours apart
    return tuple(cv2.cvtColor(hue, cv2.COLOR_HSV2BGR)[0, 0].tolist())


def _write(picture: np.ndarray, text: str, x: int, y: int, colour: tuple[int, ...], size: float) -> None:
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    if text:
        cv2.rectangle(picture, (x, y - height - 1), (x + width, y + below - 1), (0, 0, 0), cv2.FILLED)
        cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)
