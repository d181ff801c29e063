"""From the files as their authors publish them, kept in `raw/`, to the formats that we read."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.files import read_json, read_text
from fusion_heads.late.panel.sets import KAIST, KITTI, SENSORS
from fusion_heads.late.probability import sigmoid

# Drive -> the id of its first frame, counted through KITTI's whole tracking set, and its number of frames.
KITTI_DRIVES = {
    0: (0, 154),
    1: (154, 447),
    3: (834, 144),
    4: (978, 314),
    5: (1292, 297),
    9: (3049, 803),
    11: (4146, 373),
    12: (4519, 78),
    15: (5043, 376),
    17: (5628, 145),
    19: (6112, 1059),
    20: (7171, 837),
}
_KITTI_CLASSES = {"Car": 1, "Pedestrian": 2}
_KITTI_IGNORED = {"DontCare": (1, 2), "Van": (1,), "Person": (2,)}  # Person is one who sits
_KITTI_LEAST_HEIGHT = 25


def _kaist(folder: Path) -> dict[str, str]:
    """The YOLOv3 results name their frames. KAIST lines count them from 1."""
    frames = {image["im_name"]: image["id"] + 1 for image in read_json(folder / "KAIST_annotation.json")["images"]}
    files = {}
    for name in SENSORS:
        lines = []
        for row in read_json(folder / "raw" / f"{name}.json"):
            values = ",".join(f"{value:.6f}" for value in [*row["bbox"], row["score"]])
            lines.append(f"{frames[row['image_id']]},{values}\n")
        files[f"{name}.txt"] = "".join(lines)
    return files


def _kitti(folder: Path) -> dict[str, str]:
    raw = folder / "raw"
    contents: dict[str, Any] = {
        "camera.json": _kitti_results(raw, "camera"),
        "lidar.json": _kitti_results(raw, "lidar"),
    }
    contents["labels.json"] = _kitti_labels(raw)  # last, because it marks the set as being at hand
    return {name: json.dumps(content, separators=(",", ":")) for name, content in contents.items()}


def _kitti_results(raw: Path, sensor: str) -> list[dict[str, Any]]:
    """A camera line is `frame,x1,y1,x2,y2,score`. A LiDAR line has a class after the frame, and a logit for a score."""
    results = []
    for drive, (first, _) in KITTI_DRIVES.items():
        for name, category in _KITTI_CLASSES.items():
            for line in read_text(raw / sensor / name / f"{drive:04}.txt").split():
                frame, *values = map(float, line.split(","))
                if sensor == "lidar":
                    box, score = values[1:5], float(sigmoid(np.array(values[5])))
                else:
                    box, score = values[:4], values[4]
                row = {"image_id": first + int(frame), "category_id": category, "bbox": _short(_sized(box))}
                results.append(row | {"score": round(score, 7)})
    return results


def _kitti_labels(raw: Path) -> dict[str, Any]:
    """Truncated, wholly occluded and small objects are ignore regions, as are the neighbouring classes."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for drive, (first, frames) in KITTI_DRIVES.items():
        for index in range(frames):
            images.append({"id": first + index, "file_name": f"{drive:04}/{index:06}.png", "video_id": drive})
        for line in read_text(raw / "labels" / f"{drive:04}.txt").splitlines():
            frame, _, kind, truncation, occlusion, _, *values = line.split()
            box = _sized([float(value) for value in values[:4]])
            is_hard = float(truncation) > 0 or int(occlusion) == 3 or box[3] < _KITTI_LEAST_HEIGHT
            categories = (_KITTI_CLASSES[kind],) if kind in _KITTI_CLASSES else _KITTI_IGNORED.get(kind, ())
            for category in categories:
                annotations.append(
                    {
                        "id": len(annotations) + 1,
                        "image_id": first + int(frame),
                        "category_id": category,
                        "bbox": _short(box),
                        "area": round(box[2] * box[3]),
                        "iscrowd": int(is_hard or kind in _KITTI_IGNORED),
                    }
                )
    classes = [{"id": category, "name": name} for name, category in _KITTI_CLASSES.items()]
    return {"images": images, "annotations": annotations, "categories": classes}


def _sized(box: list[float]) -> list[float]:
    x1, y1, x2, y2 = box
    return [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)]


def _short(box: list[float]) -> list[float]:
    """The recorded scores rest on boxes that are rounded in just these two steps."""
    return [round(value, 1) for value in box]


CONVERSIONS: dict[str, Callable[[Path], dict[str, str]]] = {KAIST: _kaist, KITTI: _kitti}
