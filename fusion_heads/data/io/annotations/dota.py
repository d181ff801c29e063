"""DOTA's labelTxt: four corners, a class and a difficulty on each line."""

from pathlib import Path

from fusion_heads.data.io.annotations.label import Label, LabelledFrame, numbers, outline_bounds
from fusion_heads.data.io.text import named_rows
from fusion_heads.errors import InputError

_EXPECTED = "x1 y1 x2 y2 x3 y3 x4 y4 class difficult"


def read_boxes(path: Path, frame: LabelledFrame) -> list[Label]:
    """The upright box around each object's corners. A difficult object, 1 or 2, is an ignore region."""
    labels = []
    for where, fields in named_rows(path):
        if len(fields) not in (9, 10):
            raise InputError(
                f"{where}: has {len(fields)} values, expected {_EXPECTED}, with a point as the decimal mark. "
                "Correct or remove the line."
            )
        corners = numbers(where, fields[:8], _EXPECTED)
        difficult = any(numbers(where, fields[9:], _EXPECTED))
        labels.append(Label(where, fields[8], outline_bounds(corners), difficult, polygon=corners))
    return labels
