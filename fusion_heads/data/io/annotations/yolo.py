"""YOLO labels, as fractions of the image: `class cx cy w h` on each line, or a class and the points of an outline."""

from pathlib import Path

from fusion_heads.data.io.annotations.label import Label, LabelledFrame, numbers, outline_bounds
from fusion_heads.data.io.text import named_rows, read_rows
from fusion_heads.errors import InputError

_COLUMNS = ("class", "cx", "cy", "w", "h")
_EXPECTED = "5 finite numbers (class cx cy w h), or a class and 3 or more points (x y)"
_OTHER_FORMATS = {  # by the number of values on a line
    6: "A sixth value is the confidence of a prediction. Export labels without it.",
    10: "If these are DOTA's labels, give the card text_labels: dota.",
    12: "If these are bbGt labels, give the card text_labels: bbgt.",
    14: "VEDAI's own format has 14, and is not read. Export the labels as YOLO, VOC or COCO.",
    15: "KITTI's own format has 15, and is not read. Export the labels as YOLO, VOC or COCO.",
}


def read_boxes(path: Path, frame: LabelledFrame) -> list[Label]:
    """An outline, or a turned box, gives the upright box around it."""
    labels = []
    for where, (number, *values) in _rows(path):
        if number not in range(len(frame.classes)):
            known = ", ".join(f"{index} {name}" for index, name in enumerate(frame.classes))
            raise InputError(f"{where}: unknown class {number:g}. Use one of {known}, or add it to the card.")
        x1, y1, x2, y2 = _box(where, values) if len(values) == 4 else _outline(where, values)
        box = (x1 * frame.width, y1 * frame.height, x2 * frame.width, y2 * frame.height)
        labels.append(Label(where, frame.classes[int(number)], box))
    return labels


def _rows(path: Path) -> list[tuple[str, list[float]]]:
    try:
        values, lines = read_rows(path, _COLUMNS)
    except InputError:
        rows = named_rows(path)
        if all(len(fields) <= len(_COLUMNS) for _, fields in rows):
            raise
        return [(where, _numbers(where, fields)) for where, fields in rows]
    return [(f"{path}:{line}", row) for line, row in zip(lines, values.tolist(), strict=True)]


def _numbers(where: str, fields: list[str]) -> list[float]:
    count = len(fields)
    if count >= 5 and count % 2 == 1 and not fields[0][0].isalpha():
        return numbers(where, fields, _EXPECTED)
    advice = _OTHER_FORMATS.get(count, "Correct or remove the line.")
    raise InputError(f"{where}: has {count} values, expected {_EXPECTED}, with a point as the decimal mark. {advice}")


def _box(where: str, values: list[float]) -> tuple[float, ...]:
    cx, cy, w, h = values
    if not (0 <= cx <= 1 and 0 <= cy <= 1 and 0 <= w < 2 and 0 <= h < 2):
        raise InputError(
            f"{where}: the box {cx:g} {cy:g} {w:g} {h:g} must have its centre in the image and a positive "
            "size, all as fractions from 0 to 1. Correct the line."
        )
    return cx - w / 2, cy - h / 2, cx + w / 2, cy + h / 2


def _outline(where: str, points: list[float]) -> tuple[float, ...]:
    # A turned box may reach out of the image. Decimal commas would make every other value 0.
    if not all(-1 < value < 2 for value in points) or not any(points[0::2]):
        raise InputError(
            f"{where}: the points of an outline must be fractions from 0 to 1, with a point as the decimal mark. "
            "Correct the line."
        )
    return outline_bounds(points)
