"""The masks that go with detections, from arrays or from a manifest, whose frames may be cut from scenes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.data.manifest import MASKS, Manifest, load_manifest
from fusion_heads.errors import InputError
from fusion_heads.maps.misalignment import ClassMasks, Misalignment
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.groups import runs


@dataclass(frozen=True)
class View:
    """One frame's masks, which are read only when asked for."""

    frame: Any
    part: tuple[float, ...]  # of the image that detections are in: x1, y1, x2, y2
    size: tuple[int, int]  # of the masks: width, height
    read: Callable[[], ClassMasks]

    def in_view(self, boxes: np.ndarray) -> np.ndarray:
        return (boxes - np.tile(self.part[:2], 2)) * self._scale

    def in_image(self, boxes: np.ndarray) -> np.ndarray:
        return boxes / self._scale + np.tile(self.part[:2], 2)

    @property
    def _scale(self) -> np.ndarray:
        return np.tile(self.size / np.subtract(self.part[2:], self.part[:2]), 2)

    @classmethod
    def of_array(cls, frame: Any, masks: np.ndarray) -> "View":
        if np.ndim(masks) != 3:
            raise InputError(f"The masks of image {frame} have shape {np.shape(masks)}. Give [H, W, classes].")
        size = (masks.shape[1], masks.shape[0])
        return cls(frame, (0, 0, *size), size, lambda: {k + 1: masks[..., k] != 0 for k in range(masks.shape[2])})


Masks = Mapping[Any, np.ndarray | list[View]]  # image id -> [H, W, K], where channel k is category k + 1, or views


def read_masks(path: str | Path, misalignment: Misalignment | None = None) -> Masks:
    """The masks of the manifest `<split>.json`, as they are stored unless a `misalignment` is simulated."""
    path = Path(path)
    return manifest_masks(load_manifest(path.parent, path.stem.removesuffix(".scenes")), misalignment)


def manifest_masks(manifest: Manifest, misalignment: Misalignment | None = None) -> dict[Any, list[View]]:
    check_masks(manifest)
    views = defaultdict(list)
    for image in manifest.images:
        size, cut = (image["width"], image["height"]), "part" in image
        read = partial(_read, manifest, image, misalignment or Misalignment((0, 0)))
        views[image["scene" if cut else "id"]].append(View(image["id"], image.get("part", (0, 0, *size)), size, read))
    return dict(views)


def check_masks(manifest: Manifest) -> None:
    if MASKS not in manifest.modalities:
        raise InputError(f"{manifest.path}: has no masks. Prepare it again with --masks.")


def other_masks(manifest: Manifest, frame: int, rng: np.random.Generator) -> np.ndarray:
    """The packed masks of any frame but the one with this id."""
    if len(manifest.images) < 2:
        raise InputError(f"{manifest.path}: has one frame, so no other image's masks.")
    index = (frame - 1 + rng.integers(1, len(manifest.images))) % len(manifest.images)
    return manifest.read(manifest.images[index], MASKS)[..., 0]


def in_views(table: Detections, masks: Masks) -> Iterator[tuple[View, np.ndarray, Detections]]:
    """Each view with detections: their rows in `table`, and those rows in the view's pixels.

    Where tiles overlap, a detection goes to the one that it lies deepest in.
    """
    known = {str(image): views for image, views in masks.items()}
    order = np.argsort(table.image, kind="stable")
    for start, length in zip(*runs(table.image[order]), strict=True):
        rows = order[start : start + length]
        if (views := known.get(str(image := table.image[rows[0]]))) is None:
            raise InputError(f"There are no masks for image {image}. Check that they are of the detections' split.")
        views = views if isinstance(views, list) else [View.of_array(image, views)]
        found, parts = table[rows], np.array([view.part for view in views])[:, None]
        deepest = ((found.boxes - parts) * [1, 1, -1, -1]).min(axis=2).argmax(axis=0)
        for index in np.unique(deepest):
            view, own = views[index], found[deepest == index]
            yield view, rows[deepest == index], replace(own, boxes=view.in_view(own.boxes))


def _read(manifest: Manifest, image: dict[str, Any], misalignment: Misalignment) -> ClassMasks:
    packed, other = manifest.read(image, MASKS)[..., 0], partial(other_masks, manifest, image["id"])
    return misalignment.apply(packed, len(manifest.classes), image["id"], other)
