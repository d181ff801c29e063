"""A prepared split: its frames, its labels, and where each frame's files are."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.data import data_folder
from fusion_heads.data.io.images import as_read_by_0_2, read_image
from fusion_heads.data.manifest_schema import Coco, Image, ImageId, PixelFormat
from fusion_heads.errors import InputError
from fusion_heads.files import check_format, digest, file_digest, read_json
from fusion_heads.schema import validated
from fusion_heads.structures.names import Names

VERSION = 1
SPLITS = ("train", "val", "test")
UNLABELLED = "unlabelled"  # a further split, which can be predicted but not scored
MASKS = "masks"  # the modality that holds a frame's masks, packed as in layers.py


def dataset_folder(name: str) -> Path:
    return data_folder() / name


@dataclass(frozen=True)
class Manifest:
    path: Path
    coco: Coco

    @property
    def split(self) -> str:
        return self.coco["info"].get("split", self.path.stem)

    @property
    def classes(self) -> list[str]:
        """Class names; the first has category id 1."""
        return [category["name"] for category in self.coco["categories"]]

    @property
    def other_layers(self) -> list[str]:
        """The names of the masks that are no class, such as roads."""
        return self.coco["info"].get("other_layers", [])

    @property
    def layers(self) -> list[str]:
        """The names of all masks, in the order in which they are packed."""
        return self.classes + self.other_layers

    @property
    def modalities(self) -> dict[str, PixelFormat]:
        return self.coco["info"]["modalities"]

    @property
    def images(self) -> list[Image]:
        return self.coco["images"]

    @property
    def names(self) -> Names:
        """The names of the frames that a model sees. If those were cut from scenes, `to_scenes` names the scenes."""
        frames = {image["id"]: image["name"] for image in self.images}
        files = {image["id"]: self._source_files(image) for image in self.images}
        return Names(frames, dict(enumerate(self.classes, 1)), self.split, files)

    @cached_property
    def positions(self) -> dict[ImageId, int]:
        """Image id -> index into `images`. Ids may be a source's own, so they say nothing about the order."""
        return {image["id"]: position for position, image in enumerate(self.images)}

    @property
    def labels_path(self) -> Path:
        """The labels to score against: those of the whole scenes, if the frames were cut from scenes."""
        scenes = self.coco["info"].get("scenes")
        return self.path.with_name(scenes["labels"]) if scenes else self.path

    @cached_property
    def root(self) -> Path:
        """The source folder: where it lies from the manifest, if the two moved together, or else where it was."""
        info = self.coco["info"]
        nearby = Path(os.path.normpath(self._folder / info["root"]))
        if "absolute_root" not in info:
            return nearby
        first = next((name for image in self.images for name in self._source_files(image)), "")
        original = Path(info["absolute_root"])
        if not (nearby / first).exists() and (original / first).exists():
            return original
        return nearby

    def file(self, image: Image, modality: str) -> Path | None:
        """None if the frame lacks this modality, which its card allowed."""
        name = image["files"][modality]
        if not name:
            return None
        if not self._is_generated(name):
            return self.root / name
        folder, file = name.split("/")[-2:]
        if name.startswith("/") and not (self._folder / folder).is_dir():  # a manifest of 0.2, copied on its own
            return Path(name)
        return self._folder / folder / file

    def source(self, image: Image, modality: str) -> dict[str, Any]:
        """The arguments of `read_image`."""
        pixel_format = dict(self.modalities[modality])
        if "scene" in image:  # its bands were chosen, and registered, when it was cut
            pixel_format.pop("bands", None)
            pixel_format.pop("registration", None)
        return {
            **pixel_format,
            "path": self.file(image, modality),
            "size": (image["height"], image["width"]),
            "window": image.get("windows", {}).get(modality),
            "as_stored": modality not in image.get("corrected", ()),
        }

    def read(self, image: Image, modality: str) -> np.ndarray:
        return read_image(**self.source(image, modality))

    def check_files(self, modalities: list[str]) -> None:
        """Fail now, and not epochs later, on an image that has gone or been spoiled since it was prepared."""
        for image in self.images:
            for modality in modalities:
                file = self.file(image, modality)
                if file and (not file.is_file() or file.stat().st_size != image["bytes"].get(modality)):
                    self.read(image, modality)

    def pixels_digest(self) -> str:
        """A hash of what a model is shown: the frames in order, with their files as they are now, wherever they lie."""
        self.check_files(list(self.modalities))
        frames = []
        for image in self.images:
            files = {name: file_digest(file) for name in self.modalities if (file := self.file(image, name))}
            geometry = [image["width"], image["height"], image.get("windows"), image.get("part")]
            frames.append([image["name"], files, geometry, image.get("corrected")])
        return digest([self.modalities, frames])

    def labels_digest(self) -> str:
        """A hash of what a model is scored against, whatever the image ids are."""
        parts = [_labels_by_name(self.coco)]
        if self.labels_path != self.path:
            parts.append(_labels_by_name(read_json(self.labels_path)))
        return digest(parts)

    def boxes_digest(self) -> str:
        """A hash of the part of the labels that training reads. Tags and videos matter only in scoring."""
        classes, frames = _labels_by_name(self.coco)
        return digest([classes, [boxes for *_, boxes in frames]])

    @cached_property
    def _folder(self) -> Path:
        return self.path.parent.resolve()

    def _source_files(self, image: Image) -> list[str]:
        return [name for name in image["files"].values() if name and not self._is_generated(name)]

    def _is_generated(self, name: str) -> bool:
        """Tiles and packed masks lie beside the manifest, even where it gives them an absolute path."""
        return name.split("/")[-2:-1] == [self.coco["info"].get("generated")]


def open_manifest(name: str, split: str, data_root: str | None = None) -> Manifest:
    """The split of the dataset `name`, which lies in `data_root` or else in `$FUSION_HEADS_DATA/<name>`."""
    return load_manifest(Path(data_root) if data_root else dataset_folder(name), split)


def load_manifest(folder: Path, split: str) -> Manifest:
    path = folder / f"{split}.json"
    if not path.is_file():
        raise InputError(
            f"{path}: the {split} split is not prepared. Run `fusion-heads prepare {folder.name} SOURCE`, "
            "or set FUSION_HEADS_DATA to the folder that holds your prepared datasets."
        )
    content = read_json(path, unique_keys=True)
    check_format(path, content.get("info") if isinstance(content, dict) else None, "manifest", VERSION)
    coco = validated(Coco, content, path)
    if cause := _contradiction(coco):
        raise InputError(f"{path}: {cause}. Run fusion-heads prepare again.")
    coco["info"]["modalities"] = {name: as_read_by_0_2(own) for name, own in coco["info"]["modalities"].items()}
    return Manifest(path, coco)


def _contradiction(coco: Coco) -> str | None:
    """What is wrong between the parts of a manifest, each of which has the right type."""
    category_ids = [category["id"] for category in coco["categories"]]
    image_ids = {image["id"] for image in coco["images"]}
    if category_ids != list(range(1, len(category_ids) + 1)):
        return "category ids must count up from 1"
    if len(image_ids) < len(coco["images"]):
        return "an image id is used twice"
    if unknown_classes := {row["category_id"] for row in coco["annotations"]} - set(category_ids):
        return f"unknown class id {unknown_classes.pop()}"
    if unknown_images := {row["image_id"] for row in coco["annotations"]} - image_ids:
        return f"an annotation has the unknown image id {unknown_images.pop()!r}"
    for image in coco["images"]:
        if missing := coco["info"]["modalities"].keys() - image["files"].keys():
            return f"frame {image['name']} lists no {min(missing)} file"
        if "scenes" in coco["info"] and not ("scene" in image and "part" in image):
            return f"frame {image['name']} has no place in a scene"
    return None


def _labels_by_name(coco: Any) -> list[Any]:
    boxes: dict[ImageId, list[Any]] = {image["id"]: [] for image in coco["images"]}
    for row in coco["annotations"]:
        boxes[row["image_id"]].append([row["category_id"], row["bbox"], row["iscrowd"], row.get("occlusion", 0)])
    frames = [
        [image.get("name", image["id"]), image["tags"], image.get("video_id"), boxes[image["id"]]]
        for image in coco["images"]
    ]
    return [[category["name"] for category in coco["categories"]], frames]
