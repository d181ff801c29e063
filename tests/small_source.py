"""A source folder of a few small frames, which a test fills and then prepares."""

import json
import zlib

import numpy as np
import yaml
from PIL import Image

from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare

HEIGHT, WIDTH = 48, 64
CARD = {
    "classes": ["person", "car"],
    "modalities": {"rgb": {"files": "{split}/rgb/{name}", "channels": 3}},
    "labels": "{split}/labels/{name}",
}
UNSPLIT = {"modalities": {"rgb": {"files": "all/rgb/{name}", "channels": 3}}, "labels": "all/labels/{name}"}
YOLO_LINE = "0 0.5 0.5 0.25 0.25\n"


class SmallSource:
    def __init__(self, folder):
        self.root, self.out, self.card_path = folder / "source", folder / "out", folder / "card.yaml"
        self.said = []

    def put(self, name, content):
        """Writes text, bytes, an array as an image, or anything else as JSON."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            Image.fromarray(content).save(path)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def add_frames(self, folder, names, labels=YOLO_LINE, size=(HEIGHT, WIDTH)):
        """Each has an image of its own, and YOLO `labels` unless those are None."""
        for name in names:
            rng = np.random.default_rng(zlib.crc32(f"{folder}/{name}".encode()))
            self.put(f"{folder}/rgb/{name}.png", rng.integers(0, 256, (*size, 3), np.uint8))
            if labels is not None:
                self.put(f"{folder}/labels/{name}.txt", labels)

    def card(self, tiling=None, **changes):
        self.card_path.write_text(yaml.safe_dump(CARD | changes, sort_keys=False))
        return load_card(str(self.card_path), tiling=tiling)

    def prepare(self, masks=None, **changes):
        return prepare(self.card(**changes), self.root, self.out, self.said.append, masks)


def names(manifest):
    return [image["name"] for image in manifest.images]


def boxes(manifest):
    return [annotation["bbox"] for annotation in manifest.coco["annotations"]]


def coco_labels(images, boxes=()):
    """`images` is image id -> file name. The boxes are people in the first."""
    return {
        "images": [{"id": image_id, "file_name": name} for image_id, name in images.items()],
        "categories": [{"id": 5, "name": "person"}],
        "annotations": [{"image_id": next(iter(images)), "category_id": 5, "bbox": box} for box in boxes],
    }


def voc_labels(*objects):
    """Each object is the XML of a person's box."""
    return f"<annotation>{''.join(f'<object><name>person</name>{one}</object>' for one in objects)}</annotation>"


def tags(outer, **values):
    return f"<{outer}>{''.join(f'<{key}>{value}</{key}>' for key, value in values.items())}</{outer}>"
