"""YOLO labels: `class cx cy w h` on each line, as fractions of the image."""

import re
from pathlib import Path

import numpy as np

from fusion_heads.data.io.annotations.label import Label, class_key
from fusion_heads.data.io.text import read_rows
from fusion_heads.errors import InputError
from fusion_heads.files import read_text


def read_yolo(path: Path, classes: list[str], height: int, width: int) -> list[Label]:
    values, lines = read_rows(path, ("class", "cx", "cy", "w", "h"))
    for (label, cx, cy, w, h), line in zip(values.tolist(), lines, strict=True):
        if label not in range(len(classes)):
            known = ", ".join(f"{index} {name}" for index, name in enumerate(classes))
            raise InputError(f"{path}:{line}: unknown class {label:g}. Use one of {known}, or add it to the card.")
        if not (0 <= cx <= 1 and 0 <= cy <= 1 and 0 < w < 2 and 0 < h < 2):
            raise InputError(
                f"{path}:{line}: the box {cx:g} {cy:g} {w:g} {h:g} must have its centre in the image and a positive "
                "size, all as fractions from 0 to 1. Correct the line."
            )
    centres, halves = values[:, 1:3], values[:, 3:5] / 2
    boxes = np.hstack([centres - halves, centres + halves]).clip(0, 1) * [width, height, width, height]
    rows = zip(lines, values[:, 0], boxes.tolist(), strict=True)
    return [Label(f"{path}:{line}", classes[int(label)], tuple(box)) for line, label, box in rows]


def check_class_list(path: Path, classes: list[str]) -> None:
    """Refuse a `classes.txt` (`name` or `index name` on each line) that numbers the classes otherwise."""
    lines = [line.strip(' \t,;"') for line in read_text(path).splitlines()]
    entries = [re.fullmatch(r'(?:(\d+)[\s,;:"]+)?(.+)', line) for line in lines if line and line[0] != "#"]
    numbered = {int(entry[1]): entry[2] for entry in entries if entry and entry[1]}
    listed = numbered or dict(enumerate(entry[2] for entry in entries if entry))
    for index, name in listed.items():
        if index >= len(classes) or class_key(name) != class_key(classes[index]):
            raise InputError(
                f"{path}: class {index} is {name!r}, but the card has {', '.join(classes)}, in that order. "
                "Renumber the labels, or prepare with a copy of the card that lists your classes."
            )
