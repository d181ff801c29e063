"""What every label format is read into."""

import math
import re
from typing import Any, NamedTuple

from fusion_heads.errors import InputError


class Label(NamedTuple):
    where: str  # the file, and the line or object in it
    name: str
    box: tuple[float, ...]
    ignore: bool = False
    occlusion: int = 0


def class_key(name: str) -> str:
    """`Small_Vehicle` and `small vehicle` are one class."""
    return re.sub(r"[\s_-]+", "-", name.strip().casefold())


def numbers(where: str, values: list[Any], expected: str) -> list[float]:
    try:
        parsed = [float(value) for value in values]
    except (TypeError, ValueError):
        parsed = [math.nan]
    if not all(map(math.isfinite, parsed)):
        raise InputError(f"{where}: expected {expected}, with a point as the decimal mark. Correct or remove it.")
    return parsed


def check_size(where: str, stated: list[Any], height: int, width: int) -> None:
    """Labels that were drawn on an image of another size would all be in the wrong place. Zero means unknown."""
    said_width, said_height = numbers(where, [side or 0 for side in stated], "numbers for the width and height")
    if said_width and said_height and (said_width, said_height) != (width, height):
        raise InputError(
            f"{where}: labels an image of {said_width:g}x{said_height:g}, but the frame is {width}x{height}. "
            "Scale the labels with the images."
        )
