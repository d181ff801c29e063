"""Saved detections: COCO result rows, with posteriors and variances, and the list of images that were seen."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.data.detections import Detections
from fusion_heads.files import check_format, format_header, read_json, write_text

VERSION = 1


def coco_rows(detections: Detections) -> list[dict[str, Any]]:
    corners, sizes = detections.boxes[:, :2], detections.boxes[:, 2:] - detections.boxes[:, :2]
    columns = {
        "image_id": detections.image,
        "category_id": detections.labels,
        "bbox": np.hstack([corners, sizes]),
        "score": detections.scores,
        "posterior": detections.posteriors,
        "variance": detections.variances,
    }
    lists = {key: column.tolist() for key, column in columns.items() if column is not None}
    return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def save_detections(path: Path, detections: Detections) -> None:
    seen = None if detections.seen is None else detections.seen.tolist()
    content = format_header("detections", VERSION) | {"images": seen, "detections": coco_rows(detections)}
    write_text(path, json.dumps(content))


def load_detections(path: Path) -> Detections:
    content = read_json(path)
    check_format(path, content, "detections", VERSION)
    rows = content["detections"]

    def column(key: str) -> np.ndarray:
        return np.array([row[key] for row in rows])

    boxes = column("bbox").reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    posteriors, variances = (column(key) if rows and key in rows[0] else None for key in ("posterior", "variance"))
    seen = None if content["images"] is None else np.array(content["images"])
    return Detections(column("image_id"), boxes, column("score"), column("category_id"), posteriors, variances, seen)
