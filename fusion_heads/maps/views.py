"""The masks that go with detections, from arrays or from a manifest, whose frames may be cut from scenes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.data.manifest import MASKS, Manifest, load_manifest
from fusion_heads.data.manifest_schema import Image, ImageId
from fusion_heads.data.tiling import Window
from fusion_heads.errors import InputError
from fusion_heads.maps.misalignment import ClassMasks, Misalignment
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.groups import runs


@dataclass(frozen=True)
class View:
    """One frame's class masks, which are read only when asked for."""

    frame: Any  # its image id
    window: Window  # where the masks lie in the image that detections are in
    read: Callable[[], ClassMasks]

    @classmethod
    def of_array(cls, frame: Any, masks: np.ndarray) -> "View":
        if np.ndim(masks) != 3:
            raise InputError(f"The masks of image {frame} have shape {np.shape(masks)}. Give [H, W, classes].")
        height, width, classes = masks.shape
        return cls(frame, Window.whole(width, height), lambda: {k + 1: masks[..., k] != 0 for k in range(classes)})


Masks = Mapping[Any, np.ndarray | list[View]]  # image id -> [H, W, K], where channel k is category k + 1, or views


def read_masks(path: str | Path, misalignment: Misalignment | None = None) -> Masks:
    """The masks of the manifest `<split>.json`, as they are stored unless a `misalignment` is simulated."""
    path = Path(path)
    return manifest_masks(load_manifest(path.parent, path.stem.removesuffix(".scenes")), misalignment)


def manifest_masks(manifest: Manifest, misalignment: Misalignment | None = None) -> dict[Any, list[View]]:
    """The views of each image id in the manifest's `labels_path`."""
    check_masks(manifest)
    views = defaultdict(list)
    for image in manifest.images:
        read = partial(_read, manifest, image, misalignment or Misalignment())
        views[image.get("scene", image["id"])].append(View(image["id"], Window.of_frame(image), read))
    return dict(views)


def check_masks(manifest: Manifest) -> None:
    if MASKS not in manifest.modalities:
        raise InputError(f"{manifest.path}: has no masks. Prepare it again with --masks.")


def frame_seed(manifest: Manifest, frame: ImageId) -> int:
    """What fixes the simulated shift of the frame with this id: its position, from 1."""
    return manifest.positions[frame] + 1


def other_masks(manifest: Manifest, frame: ImageId, rng: np.random.Generator) -> np.ndarray:
    """The packed masks of any frame but the one with this id."""
    if len(manifest.images) < 2:
        raise InputError(f"{manifest.path}: has one frame, so no other image's masks.")
    position = (manifest.positions[frame] + rng.integers(1, len(manifest.images))) % len(manifest.images)
    return manifest.read(manifest.images[position], MASKS)


def views_of(image: Any, given: np.ndarray | list[View]) -> list[View]:
    return given if isinstance(given, list) else [View.of_array(image, given)]


def in_views(detections: Detections, masks: Masks) -> Iterator[tuple[View, np.ndarray, Detections]]:
    """Each view with detections: their rows in `detections`, and those rows in the view's pixels.

    Where tiles overlap, a detection goes to the one that it lies deepest in.
    """
    known = {str(image): views for image, views in masks.items()}
    order = np.argsort(detections.image, kind="stable")
    for start, length in zip(*runs(detections.image[order]), strict=True):
        rows = order[start : start + length]
        image = detections.image[rows[0]]
        views = known.get(str(image))
        if views is None:
            raise InputError(f"There are no masks for image {image}. Check that they are of the detections' split.")
        views = views_of(image, views)
        extents = np.array([view.window.box for view in views])[:, None]
        margins = (detections.boxes[rows] - extents) * [1, 1, -1, -1]  # [views, rows, 4]
        deepest = margins.min(axis=2).argmax(axis=0)
        for index in np.unique(deepest):
            view, own_rows = views[index], rows[deepest == index]
            own = detections[own_rows]
            yield view, own_rows, replace(own, boxes=view.window.to_frame(own.boxes))


def _read(manifest: Manifest, image: Image, misalignment: Misalignment) -> ClassMasks:
    packed = manifest.read(image, MASKS)
    other = partial(other_masks, manifest, image["id"])
    masks = misalignment.apply(packed, len(manifest.layers), frame_seed(manifest, image["id"]), other)
    return {label: mask for label, mask in masks.items() if label <= len(manifest.classes)}
