"""COCO JSON, and KAIST's evaluation JSON, as a source of labels."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fusion_heads.data.io.annotations.label import Label, numbers
from fusion_heads.errors import InputError
from fusion_heads.structures.ground_truth import is_ignored, parse_coco


@dataclass(frozen=True)
class CocoImage:
    id: int | str  # the source's own
    where: str
    file_name: str
    size: list[Any]  # width and height, as stated
    labels: list[Label] = field(default_factory=list)


def read_coco(path: Path) -> list[CocoImage]:
    """Classes go by name, so their ids do not matter. Crowds become ignore regions."""
    expected = "images (id, file_name), categories (id, name) and annotations (image_id, category_id, bbox)."
    return parse_coco(path, _images, expected)


def _images(path: Path, coco: dict[str, Any]) -> list[CocoImage]:
    names = {str(category["id"]): str(category["name"]) for category in coco["categories"]}
    images = {}
    for image in coco["images"]:
        where = f"{path}: image {image['id']}"
        if str(image["id"]) in images:
            raise InputError(f"{where}: this id is used twice. Give each image its own.")
        size = [image.get("width"), image.get("height")]
        images[str(image["id"])] = CocoImage(image["id"], where, str(image.get("im_name") or image["file_name"]), size)
    for number, row in enumerate(coco["annotations"], 1):
        where, owner, category = f"{path}: annotation {number}", str(row["image_id"]), str(row["category_id"])
        if owner not in images or category not in names:
            raise InputError(f"{where}: its image or category is not listed in the file. Correct or remove it.")
        x, y, w, h = numbers(where, row["bbox"] if len(row["bbox"]) == 4 else [None], "a bbox of x, y, w and h")
        label = Label(where, names[category], (x, y, x + w, y + h), is_ignored(row), int(row.get("occlusion") or 0))
        images[owner].labels.append(label)
    return list(images.values())
