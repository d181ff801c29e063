"""A picture of one frame: a panel for each modality, side by side, with the same boxes on each."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from fusion_heads.compat.opencv import cv2
from fusion_heads.files import check_ours, replacing
from fusion_heads.structures.detections import Detections

_SIDE = (480, 1600)  # a panel's longer side is scaled into this range, so that its text can be read
_COLUMNS = 3
_GAP = 6  # pixels between panels
_PLAIN_SIDE = 640  # on a panel that is longer than this, text and lines grow with it
_TITLE = 22  # pixels above a panel
_CROWD = 25  # with more boxes than this, one caption names each class
_SIGNATURE = "Drawn by Fusion Heads"  # in each file's comment


class Mark(NamedTuple):
    box: Sequence[float]
    category: int | None  # from 1; None for an ignore region
    text: str


def detection_marks(detections: Detections, classes: Sequence[str], threshold: float) -> list[Mark]:
    """In reverse order, so that the best is drawn last."""
    shown = detections[detections.scores >= threshold]
    rows = zip(shown.boxes, shown.labels, shown.scores, strict=True)
    return [Mark(box, label, f"{classes[label - 1]} {score:.2f}") for box, label, score in rows][::-1]


def draw_panels(images: dict[str, np.ndarray], marks: Sequence[Mark]) -> np.ndarray:
    """An 8-bit BGR picture from decoded images [H, W, C] of one size."""
    height, width = next(iter(images.values())).shape[:2]
    scale = np.clip(max(height, width), *_SIDE) / max(height, width)
    height = max(1, round(height * scale))
    width = max(1, round(width * scale))
    columns = min(len(images), _COLUMNS)
    rows = math.ceil(len(images) / columns)
    zoom = max(1, max(height, width) / _PLAIN_SIDE)
    title = round(_TITLE * zoom)
    picture = np.zeros((rows * (height + title), columns * (width + _GAP) - _GAP, 3), np.uint8)
    for index, (name, image) in enumerate(images.items()):
        panel = cv2.resize(_visible(image), (width, height), interpolation=cv2.INTER_AREA)
        _draw_marks(panel, marks, scale, zoom)
        row, column = divmod(index, columns)
        top = row * (height + title) + title
        left = column * (width + _GAP)
        picture[top : top + height, left : left + width] = panel
        _write(picture, name, left + 4, top - round(6 * zoom), (255, 255, 255), 0.55 * zoom)
    return picture


def overlay(images: Sequence[np.ndarray]) -> np.ndarray:
    """The first image blended with the others, whose edges are drawn in yellow. Misaligned edges show twice."""
    first, *others = map(_visible, images)
    blend = cv2.addWeighted(first, 0.65, np.mean(others, axis=0).astype(np.uint8), 0.35, 0)
    for other in others:
        blend[cv2.Canny(cv2.GaussianBlur(other, (0, 0), 1.2), 30, 70) > 0] = (0, 255, 255)
    return blend


def check_replaceable(path: Path) -> None:
    """Refuse a picture that we did not draw."""
    check_ours(path, _SIGNATURE)


def write_picture(path: Path, picture: np.ndarray) -> None:
    """Save a grey or BGR `picture` as PNG or JPEG, by the suffix. It replaces only a picture that we drew."""
    check_replaceable(path)
    image = Image.fromarray(picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))
    with replacing(path) as scratch:
        if path.suffix.lower() == ".png":
            texts = PngInfo()
            texts.add_text("Comment", _SIGNATURE)
            image.save(scratch, "PNG", compress_level=1, pnginfo=texts)
        else:
            image.save(scratch, "JPEG", quality=95, comment=_SIGNATURE)


def _draw_marks(panel: np.ndarray, marks: Sequence[Mark], scale: float, zoom: float) -> None:
    captioned = marks
    if len(marks) > _CROWD:
        captioned = list({mark.category: mark for mark in marks}.values())
    for mark in captioned:
        x, y = (round(float(side) * scale) for side in mark.box[:2])
        _write(panel, mark.text, x, round(max(y - 4 * zoom, 12 * zoom)), _colour(mark.category), 0.45 * zoom)
    for mark in marks:
        x1, y1, x2, y2 = (round(float(side) * scale) for side in mark.box)
        cv2.rectangle(panel, (x1, y1), (x2, y2), _colour(mark.category), round(2 * zoom))


def _visible(image: np.ndarray) -> np.ndarray:
    """8-bit colour stays as it is. Anything else is stretched, and each of several bands gets its own hue."""
    channels = image.shape[2]
    if image.dtype == np.uint8 and channels == 3:
        return np.ascontiguousarray(image)
    low, high = np.percentile(image[::4, ::4], [0.1, 99.9])
    if low == high:  # a few small objects on a blank map
        low, high = float(image.min()), float(image.max())
    gain = np.float32(255 / ((high - low) or 1))
    levels = ((image.astype(np.float32) - np.float32(low)) * gain).clip(0, 255)
    if channels == 1:
        return cv2.cvtColor(levels.astype(np.uint8), cv2.COLOR_GRAY2BGR)
    if channels != 3:
        # Darker than the boxes, which have the same hue as their class's map.
        hues = np.array([_colour(band + 1) for band in range(channels)], np.float32) * (0.6 / 255)
        levels = hues[levels.argmax(axis=2)] * levels.max(axis=2, keepdims=True)
    return levels.astype(np.uint8)


def _colour(category: int | None) -> tuple[int, ...]:
    if category is None:
        return (170, 170, 170)
    hue = np.array([[[(category * 68.75) % 180, 200, 255]]], np.uint8)  # the golden angle keeps neighbours apart
    return tuple(cv2.cvtColor(hue, cv2.COLOR_HSV2BGR)[0, 0].tolist())


def _write(picture: np.ndarray, text: str, x: int, y: int, colour: tuple[int, ...], size: float) -> None:
    thickness = max(1, round(2 * size))
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, thickness)
    cv2.rectangle(picture, (x, y - height - 1), (x + width, y + below - 1), (0, 0, 0), cv2.FILLED)
    cv2.putText(picture, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, thickness, cv2.LINE_AA)
