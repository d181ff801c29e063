"""COCO results, and our saved detections: the same rows under a header that lists the images seen."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.files import check_format, format_header, parse_json, read_text, replacing
from fusion_heads.structures.boxes import from_xywh, to_xywh
from fusion_heads.structures.detections import Detections

VERSION = 1
_BATCH = 100_000
_EXPECTED = (
    "expected image_id (a whole number or a string), category_id (a whole number), bbox [x, y, w, h] and score; "
    "posterior and variance go in every detection or in none"
)


def read(path: Path) -> tuple[Detections, Callable[[int], str]]:
    """The table, and a function that names a row's place in the file."""
    text = read_text(path)
    content = parse_json(path, text) if text.strip() else []
    rows, seen = content, None
    if not isinstance(content, list):
        if not isinstance(content, dict) or "format" not in content:
            raise InputError(f"{path}: expected COCO results, which are a list of detections, or saved detections.")
        check_format(path, content, "detections", VERSION)
        rows, seen = content["detections"], None if content["images"] is None else _ids(content["images"])

    def where(row: int) -> str:
        return f"{path}:{_line_of(read_text(path), row)} (detection {row + 1})"

    table = _table(rows, seen)
    if table is None:
        row = next(number for number, row in enumerate(rows) if _table([rows[0], row], None) is None)
        raise InputError(f"{where(row)}: {_EXPECTED}.")
    return table, where


def _table(rows: list[Any], seen: np.ndarray | None) -> Detections | None:
    def column(key: str, *shape: int) -> np.ndarray:
        return np.array([row[key] for row in rows], dtype=np.float64).reshape(len(rows), *shape)

    try:
        labels = column("category_id")
        if not (labels % 1 == 0).all():
            return None
        posteriors = column("posterior", -1) if any("posterior" in row for row in rows) else None
        variances = column("variance", 4) if any("variance" in row for row in rows) else None
        image, boxes = _ids([row["image_id"] for row in rows]), from_xywh(column("bbox", 4))
        return Detections(image, boxes, column("score"), labels, posteriors, variances, seen)
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _ids(values: list[Any]) -> np.ndarray:
    kinds = set(map(type, values))
    if not kinds <= {int, float, str} or (float in kinds and any(isinstance(v, float) and v % 1 for v in values)):
        raise ValueError("an image id is a whole number or a string")
    return np.array(values, dtype=str if str in kinds else np.int64)


def _line_of(text: str, row: int) -> int:
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,]*")
    start = re.search(r'\A\s*\[\s*|"detections"\s*:\s*\[\s*', text)
    at = start.end() if start else 0
    for _ in range(row):
        after = gap.match(text, decoder.raw_decode(text, at)[1])
        at = after.end() if after else at
    return text.count("\n", 0, at) + 1


def coco_rows(table: Detections) -> list[dict[str, Any]]:
    columns = {
        "image_id": table.image,
        "category_id": table.labels,
        "bbox": to_xywh(table.boxes).round(9),  # drops the noise of subtracting corners
        "score": table.scores,
        "posterior": table.posteriors,
        "variance": table.variances,
    }
    lists = {key: column.tolist() for key, column in columns.items() if column is not None}
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def write(path: Path, table: Detections, before: str = "", after: str = "") -> None:
    with replacing(path) as scratch, scratch.open("w") as file:
        file.write(f"{before}[")
        for start in range(0, len(table), _BATCH):
            file.write((", " if start else "") + json.dumps(coco_rows(table[start : start + _BATCH]))[1:-1])
        file.write(f"]{after}\n")


def save_detections(path: str | Path, table: Detections) -> None:
    """Write our own format, which tells an image with no detection from one that the detector never saw."""
    header = format_header("detections", VERSION) | {"images": None if table.seen is None else table.seen.tolist()}
    write(Path(path), table, json.dumps(header)[:-1] + ', "detections": ', "}")
