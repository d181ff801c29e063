"""Files for DOTA's Task 2: `Task2_<class>.txt`, with `image score xmin ymin xmax ymax` on each line."""

import re
from pathlib import Path
from urllib.parse import quote

from fusion_heads.data.io.text import check_layout
from fusion_heads.errors import InputError
from fusion_heads.files import write_text
from fusion_heads.structures.detections import Detections

_LAYOUT = re.compile(rb"\S+ [-+.e\d]+( -?\d+\.\d\d){4}\r?\n")


def task2_files(folder: Path, classes: dict[int, str]) -> dict[int, Path]:
    return {category: folder / f"Task2_{quote(name, safe='')}.txt" for category, name in classes.items()}


def write_task2(folder: Path, detections: Detections, classes: dict[int, str]) -> None:
    """A file for every class, empty or not. Image ids must be the scenes' names."""
    scenes = set(detections.image.tolist())
    if not all(isinstance(scene, str) and len(scene.split()) == 1 for scene in scenes):
        raise InputError("Task 2 files name each scene in one word. Give <split>.scenes.json and detections on it.")
    files = task2_files(folder, classes)
    for path in files.values():
        check_layout(path, _LAYOUT)
    for category, path in files.items():
        own = detections[detections.labels == category]
        lines = []
        for scene, score, box in zip(own.image, own.scores, own.boxes, strict=True):
            sides = " ".join(f"{side:.2f}" for side in box)
            lines.append(f"{scene} {score:.6g} {sides}\n")
        write_text(path, "".join(lines))
