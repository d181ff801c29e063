"""The manifest: one COCO JSON file per split, with a file for each modality of each frame."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.data.io.images import read_image
from fusion_heads.errors import InputError
from fusion_heads.files import check_format, digest, file_digest, read_json

VERSION = 1
SPLITS = ("train", "val", "test")
UNLABELLED = "unlabelled"  # a further split, which can be predicted but not scored
MASKS = "masks"  # the modality in which bit k of each pixel is class k


def dataset_folder(name: str) -> Path:
    return Path(os.environ.get("FUSION_HEADS_DATA") or "data") / name


@dataclass(frozen=True)
class Manifest:
    path: Path
    coco: dict[str, Any]

    @property
    def classes(self) -> list[str]:
        """Class names; the first has category id 1."""
        return [category["name"] for category in self.coco["categories"]]

    @property
    def modalities(self) -> dict[str, dict[str, Any]]:
        return self.coco["info"]["modalities"]

    @property
    def images(self) -> list[dict[str, Any]]:
        return self.coco["images"]

    @property
    def labels_path(self) -> Path:
        """The labels to score against: those of the whole scenes, if the frames were cut from scenes."""
        scenes = self.coco["info"].get("scenes")
        return self.path.with_name(scenes["labels"]) if scenes else self.path

    def file(self, image: dict[str, Any], modality: str) -> Path | None:
        """None if the frame lacks this modality, which its card allowed."""
        name = image["files"][modality]
        return Path(self.coco["info"]["root"], name) if name else None

    def source(self, image: dict[str, Any], modality: str) -> dict[str, Any]:
        """The arguments of `read_image`."""
        size, window = (image["height"], image["width"]), image.get("windows", {}).get(modality)
        return {"path": self.file(image, modality), "size": size, "window": window, **self.modalities[modality]}

    def read(self, image: dict[str, Any], modality: str) -> np.ndarray:
        return read_image(**self.source(image, modality))

    def check_files(self, modalities: list[str]) -> None:
        """Fail now, and not epochs later, on an image that has gone or been spoiled since it was prepared."""
        for image in self.images:
            for modality in modalities:
                file = self.file(image, modality)
                if file and (not file.is_file() or file.stat().st_size != image["bytes"][modality]):
                    self.read(image, modality)

    def fingerprint(self) -> str:
        """A hash of the labels and of the image files as they are now, wherever they lie."""
        self.check_files(list(self.modalities))
        frames = []
        for image in self.images:
            files = {name: file_digest(file) for name in self.modalities if (file := self.file(image, name))}
            frames.append([image["id"], image["tags"], files, *image.get("windows", {}).items()])
        scenes = [file_digest(self.labels_path)] if self.labels_path != self.path else []
        return digest([self.classes, self.modalities, frames, self.coco["annotations"], *scenes])


def load_manifest(folder: Path, split: str) -> Manifest:
    path = folder / f"{split}.json"
    if not path.is_file():
        raise InputError(
            f"{path}: the {split} split is not prepared. Run `fusion-heads prepare {folder.name} SOURCE`, "
            "or set FUSION_HEADS_DATA to the folder that holds your prepared datasets."
        )
    coco = read_json(path)
    check_format(path, coco.get("info") if isinstance(coco, dict) else None, "manifest", VERSION)
    ids = [category["id"] for category in coco["categories"]]
    if ids != list(range(1, len(ids) + 1)):
        raise InputError(f"{path}: category ids must count up from 1. Run fusion-heads prepare again.")
    if unknown := {annotation["category_id"] for annotation in coco["annotations"]} - set(ids):
        raise InputError(f"{path}: unknown class id {unknown.pop()}. Run fusion-heads prepare again.")
    return Manifest(path, coco)
