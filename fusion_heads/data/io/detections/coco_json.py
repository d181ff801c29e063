"""COCO results, and our saved detections: the same rows under a header that lists the frames and classes."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.data.io.annotations.coco import frame_name
from fusion_heads.data.io.coco_values import (
    MALFORMED,
    MAX_ID_LENGTH,
    category_ids,
    corners,
    image_ids,
    refuse_labelme,
)
from fusion_heads.errors import InputError
from fusion_heads.files import check_format, format_header, parse_json, read_text, replacing
from fusion_heads.structures.boxes import to_xywh
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.names import Names, without_suffix

Row = dict[str, Any]
VERSION = 1
_ID = rb'(-?\d+|"(\\.|[^"\\])*")'
LAYOUT = re.compile(rb'\[(\]\s*\Z|\{"image_id": %b, "category_id": -?\d+, "bbox": \[[^\]]+\], "score": )' % _ID)
_BATCH = 100_000
_EXPECTED = (
    f"expected image_id (a whole number, or text of up to {MAX_ID_LENGTH} characters), category_id (a whole number), "
    "bbox [x, y, w, h] and score; posterior and variance go in every detection or in none"
)


def read(path: Path) -> tuple[Detections, Callable[[int], str]]:
    """The detections, and a function that names a row's place in the file."""
    text = read_text(path)
    content: Any = parse_json(path, text) if text.strip() else []
    key = _rows_key(path, content)
    rows = content[key] if key else content

    def where(row: int) -> str:
        return f"{path}:{_line_of(read_text(path), key, row)} (detection {row + 1})"

    detections = _detections(rows)
    if detections is None:
        raise InputError(f"{where(_first_bad_row(rows))}: {_EXPECTED}.")
    try:
        if key == "detections":
            return _with_header(detections, content), where
        if key == "annotations":
            return replace(detections, names=_names_of_coco_file(content)), where
        return replace(detections, names=_names_of_rows(path, rows, detections)), where
    except InputError:
        raise
    except MALFORMED as error:
        cause = f"{type(error).__name__}: {str(error)[:120]}"
        raise InputError(f"{path}: its list of frames or classes is damaged ({cause}). Write the file again.") from None


def write(path: Path, detections: Detections, header: Row | None = None) -> None:
    """A plain list, as pycocotools reads it, has the names in each row. Under a `header` the rows need none."""
    if header is not None:
        detections = replace(detections, names=None)
    with replacing(path) as scratch, scratch.open("w") as file:
        file.write("[" if header is None else json.dumps(header)[:-1] + ', "detections": [')
        for start in range(0, len(detections), _BATCH):
            file.write(", " if start else "")
            file.write(json.dumps(coco_rows(detections[start : start + _BATCH]))[1:-1])
        file.write("]\n" if header is None else "]}\n")


def save_detections(path: str | Path, detections: Detections) -> None:
    """Write our own format, which tells an image with no detection from one that the detector never saw."""
    seen, names = detections.seen, detections.names
    header = format_header("detections", VERSION) | {"images": None if seen is None else seen.tolist()}
    if names is not None:
        frames = [
            {"id": image, "name": name, "files": [str(file) for file in names.files.get(image, ())]}
            for image, name in names.frames.items()
        ]
        classes = [{"id": category, "name": name} for category, name in names.classes.items()]
        header["names"] = {"split": names.split, "whole": names.whole, "frames": frames, "classes": classes}
    write(Path(path), detections, header)


def coco_rows(detections: Detections) -> list[Row]:
    columns = {
        "image_id": detections.image,
        "category_id": detections.labels,
        "bbox": to_xywh(detections.boxes).round(9),  # drops the noise of subtracting corners
        "score": detections.scores,
        "posterior": detections.posteriors,
        "variance": detections.variances,
    }
    lists = {key: column.tolist() for key, column in columns.items() if column is not None}
    if names := detections.names:
        if names.has_frame_names:
            lists["frame_name"] = [names.frames.get(image) for image in lists["image_id"]]
        if names.classes:
            lists["category_name"] = [names.classes.get(category) for category in lists["category_id"]]
        if names.split:
            lists["split"] = [names.split] * len(detections)
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _rows_key(path: Path, content: Any) -> str | None:
    """The key that the rows are under, or None for a plain list."""
    if isinstance(content, list):
        return None
    refuse_labelme(path, content)
    if isinstance(content, dict) and "format" in content:
        check_format(path, content, "detections", VERSION)
        if not isinstance(content.get("detections"), list) or "images" not in content:
            raise InputError(f"{path}: damaged saved detections, without their images or detections. Write them again.")
        return "detections"
    rows = content.get("annotations") if isinstance(content, dict) else None
    if not isinstance(rows, list):
        raise InputError(f"{path}: expected COCO results, which are a list of detections, or saved detections.")
    if not any(isinstance(row, dict) and "score" in row for row in rows):
        raise InputError(f"{path}: expected COCO results, but these are labels: no annotation has a score.")
    return "annotations"


def _detections(rows: list[Any]) -> Detections | None:
    def column(key: str, *shape: int) -> np.ndarray:
        return np.array([row[key] for row in rows], dtype=np.float64).reshape(len(rows), *shape)

    try:
        posteriors = column("posterior", -1) if any("posterior" in row for row in rows) else None
        variances = column("variance", 4) if any("variance" in row for row in rows) else None
        image = image_ids([row["image_id"] for row in rows])
        labels = category_ids([row["category_id"] for row in rows])
        return Detections(image, corners(rows), column("score"), labels, posteriors, variances)
    except MALFORMED:
        return None


def _first_bad_row(rows: list[Any]) -> int:
    """Halving finds it for the cost of one more pass. The first row says which columns there must be."""
    start, stop = 0, len(rows)
    while stop - start > 1:
        middle = (start + stop) // 2
        if _detections([rows[0], *rows[start:middle]]) is None:
            stop = middle
        else:
            start = middle
    return start


def _with_header(detections: Detections, content: Row) -> Detections:
    seen = None if content["images"] is None else image_ids(content["images"])
    names = None
    if stored := content.get("names"):
        frames = dict(
            zip(image_ids([frame["id"] for frame in stored["frames"]]).tolist(), stored["frames"], strict=True)
        )
        names = Names(
            frames={image: _text(frame["name"]) for image, frame in frames.items()},
            classes=_classes(stored["classes"]),
            split=_text(stored["split"]),
            files={image: [str(file) for file in frame["files"]] for image, frame in frames.items()},
            whole=bool(stored["whole"]),
        )
    elif seen is not None and seen.tolist() == list(range(1, len(seen) + 1)):
        names = Names(dict.fromkeys(seen.tolist()), {})  # as 0.2.2 saved them: a manifest's frames, counted from 1
    return replace(detections, seen=seen, names=names)


def _names_of_coco_file(content: Row) -> Names:
    images = content.get("images") or []
    ids = image_ids([image["id"] for image in images]).tolist()
    frames = {key: frame_name(image) for key, image in zip(ids, images, strict=True)}
    return Names(frames, _classes(content.get("categories") or []), whole=False)


def _names_of_rows(path: Path, rows: list[Row], detections: Detections) -> Names | None:
    """Ours have `frame_name`, `category_name` and `split`. Ultralytics writes `file_name`."""

    def by_id(key: str, ids: np.ndarray) -> dict[Any, str]:
        names: dict[Any, str] = {}
        if not rows or key not in rows[0]:
            return names
        for own_id, name in dict.fromkeys(zip(ids.tolist(), [_text(row.get(key)) for row in rows], strict=True)):
            if name is not None and names.setdefault(own_id, name) != name:
                raise InputError(
                    f"{path}: the id {own_id!r} has the {key} {names[own_id]!r} and {name!r}. Give each its own id."
                )
        return names

    frames = by_id("frame_name", detections.image)
    files = {} if frames else by_id("file_name", detections.image)
    frames = frames or {image: without_suffix(file) for image, file in files.items()}
    classes = by_id("category_name", detections.labels)
    splits = {_text(row.get("split")) for row in rows} if rows and "frame_name" in rows[0] else set()
    if not frames and not classes:
        return None
    split = splits.pop() if len(splits) == 1 else None
    return Names(frames, classes, split, {image: [file] for image, file in files.items()}, whole=False)


def _classes(categories: list[Row]) -> dict[int, str]:
    ids = category_ids([category["id"] for category in categories]).tolist()
    return {key: str(category["name"]) for key, category in zip(ids, categories, strict=True)}


def _text(value: Any) -> str | None:
    return None if value is None else str(value)


def _line_of(text: str, key: str | None, row: int) -> int:
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,]*")
    start = re.search(rf'"{key}"\s*:\s*\[\s*' if key else r"\[\s*", text)
    at = start.end() if start else 0
    for _ in range(row):
        after = gap.match(text, decoder.raw_decode(text, at)[1])
        at = after.end() if after else at
    return text.count("\n", 0, at) + 1
