"""Piotr Dollar's bbGt text, which KAIST uses: `label x y w h occlusion`, a visible box, an ignore flag, an angle."""

from pathlib import Path

from fusion_heads.data.io.annotations.label import Label, LabelledFrame, numbers
from fusion_heads.data.io.text import named_rows
from fusion_heads.errors import InputError

_EXPECTED = "label x y w h occlusion, and up to 6 numbers"


def read_boxes(path: Path, frame: LabelledFrame) -> list[Label]:
    labels = []
    for where, (name, *fields) in named_rows(path):
        if not 5 <= len(fields) <= 11:
            raise InputError(
                f"{where}: has {1 + len(fields)} values, expected {_EXPECTED}, with a point as the decimal mark. "
                "Correct or remove the line."
            )
        values = numbers(where, fields, _EXPECTED)
        x, y, w, h, occlusion = values[:5]
        if occlusion not in (0, 1, 2):
            raise InputError(
                f"{where}: its occlusion is {occlusion:g}, expected 0, 1 or 2. Check that the line is {_EXPECTED}, "
                "with a point as the decimal mark."
            )
        labels.append(Label(where, name, (x, y, x + w, y + h), any(values[9:10]), int(occlusion)))
    return labels
