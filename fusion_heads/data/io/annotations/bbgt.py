"""Piotr Dollar's bbGt text, which KAIST uses: `label x y w h occlusion`, a visible box, an ignore flag, an angle."""

from pathlib import Path

from fusion_heads.data.io.annotations.label import Label, numbers
from fusion_heads.data.io.text import named_rows


def read_bbgt(path: Path) -> list[Label]:
    labels = []
    for where, (name, *rest) in named_rows(path):
        values = numbers(
            where, rest if 5 <= len(rest) <= 11 else [None], "label x y w h occlusion, and up to 6 numbers"
        )
        x, y, w, h, occlusion = values[:5]
        labels.append(Label(where, name, (x, y, x + w, y + h), any(values[9:10]), int(occlusion)))
    return labels
