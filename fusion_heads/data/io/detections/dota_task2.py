"""Files for DOTA's Task 2: `Task2_<class>.txt`, with `image score xmin ymin xmax ymax` on each line."""

from pathlib import Path
from urllib.parse import quote

from fusion_heads.errors import InputError
from fusion_heads.files import write_text
from fusion_heads.structures.detections import Detections


def write_task2(folder: Path, table: Detections, classes: dict[int, str]) -> None:
    """A file for every class, empty or not. Image ids must be the scenes' names."""
    if len(table) and (table.image.dtype.kind != "U" or any(len(name.split()) != 1 for name in set(table.image))):
        raise InputError("Task 2 files name each scene in one word. Give <split>.scenes.json and detections on it.")
    for category, name in classes.items():
        own = table[table.labels == category]
        rows = zip(own.image, own.scores, own.boxes, strict=True)
        lines = (f"{image} {score:.6g} {' '.join(f'{side:.2f}' for side in box)}\n" for image, score, box in rows)
        write_text(folder / f"Task2_{quote(name, safe='')}.txt", "".join(lines))
