"""What every label format is read into."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from fusion_heads.errors import InputError


class LabelledFrame(NamedTuple):
    """What a reader may need to know of the frame that a file labels."""

    height: int
    width: int
    classes: list[str]  # in the card's order, for formats that number them


class Label(NamedTuple):
    where: str  # the file, and the line or object in it
    name: str
    box: tuple[float, ...]  # x1, y1, x2, y2 in pixels, not yet clipped to the image
    ignore: bool = False
    occlusion: int = 0
    polygon: Sequence[float] = ()  # x1, y1, x2, y2, x3, y3 and so on, in pixels


def numbers(where: str, values: Sequence[Any], expected: str, count: int | None = None) -> list[float]:
    """Finite numbers, `count` of them if that is given, or an error that says what was `expected`."""
    try:
        parsed = [float(value) for value in values]
    except (TypeError, ValueError):
        parsed = [math.nan]
    if not all(map(math.isfinite, parsed)) or count not in (None, len(parsed)):
        raise InputError(f"{where}: expected {expected}, with a point as the decimal mark. Correct or remove it.")
    return parsed


def outline_bounds(points: Sequence[float]) -> tuple[float, ...]:
    """The upright box around x1, y1, x2, y2, x3, y3 and so on."""
    xs, ys = points[0::2], points[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def turned_bounds(box: Sequence[float], radians: float) -> tuple[float, ...]:
    """The upright box around `box` once it is turned about its centre."""
    x1, y1, x2, y2 = box
    cos, sin = abs(math.cos(radians)), abs(math.sin(radians))
    half_width = ((x2 - x1) * cos + (y2 - y1) * sin) / 2
    half_height = ((x2 - x1) * sin + (y2 - y1) * cos) / 2
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    return x - half_width, y - half_height, x + half_width, y + half_height


def check_size(where: str, stated: list[Any], height: int, width: int) -> None:
    """Labels that were drawn on an image of another size would all be in the wrong place. Zero means unknown."""
    said_width, said_height = numbers(where, [side or 0 for side in stated], "numbers for the width and height")
    if not (said_width and said_height) or (said_width, said_height) == (width, height):
        return
    fix = "Scale the labels with the images."
    if (said_width, said_height) == (height, width):
        fix = "If they were drawn without the image's EXIF orientation, give the modality as_stored: true."
    raise InputError(
        f"{where}: labels an image of {said_width:g}x{said_height:g}, but the frame is {width}x{height}. {fix}"
    )
