"""The ground truth of a split as columns, from a manifest, any COCO file or KAIST's evaluation JSON."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.files import read_json
from fusion_heads.structures.boxes import from_xywh
from fusion_heads.structures.groups import runs
from fusion_heads.structures.names import ImageId, Names

_Parsed = TypeVar("_Parsed")
_KAIST_NAME = re.compile(r"set(\d\d)[/_](V\d{3})[/_]")
_PER_BOX = ("frame", "boxes", "labels", "ignore", "occlusion")


@dataclass(frozen=True, eq=False)
class Labels:
    """I frames, in order of id, and their G boxes."""

    path: Path
    classes: dict[int, str]  # category id -> name
    images: np.ndarray  # [I] ids
    sizes: np.ndarray  # [I, 2] width and height, infinite if not given
    videos: np.ndarray  # [I] a number for each video or scene; a frame with none is its own
    tags: dict[str, np.ndarray]  # tag -> [I] whether the frame has it
    frame: np.ndarray  # [G] index into the frames
    boxes: np.ndarray  # [G, 4]
    labels: np.ndarray  # [G] category ids
    ignore: np.ndarray  # [G] flagged as ignore, iscrowd or difficult
    occlusion: np.ndarray  # [G] 0 none, 1 partial, 2 heavy
    frame_names: Mapping[ImageId, str | None] = field(default_factory=dict)
    files: Mapping[ImageId, Sequence[str]] = field(default_factory=dict)
    split: str | None = None

    @cached_property
    def names(self) -> Names:
        frames = {image: self.frame_names.get(image) for image in self.images.tolist()}
        return Names(frames, self.classes, self.split, self.files)

    def frames_of(self, image: np.ndarray) -> np.ndarray:
        """The frame index of each image id, or -1. The ids 7 and "7" are the same."""
        starts, lengths = runs(image)
        known, image = self.images, image[starts]
        if known.dtype.kind != image.dtype.kind:
            known, image = known.astype(str), image.astype(str)
        order = np.argsort(known)
        found = order[np.searchsorted(known, image, sorter=order).clip(max=len(known) - 1)]
        return np.where(known[found] == image, found, -1).repeat(lengths)

    def only(self, frames: np.ndarray) -> "Labels":
        """The labels of the frames where the mask `frames` [I] is set."""
        columns = {name: getattr(self, name)[frames[self.frame]] for name in _PER_BOX}
        columns["frame"] = (frames.cumsum() - 1)[columns["frame"]]
        columns |= {name: getattr(self, name)[frames] for name in ("images", "sizes", "videos")}
        return replace(self, tags={tag: mask[frames] for tag, mask in self.tags.items()}, **columns)

    def shown(self, seen: np.ndarray | None) -> "Labels":
        """The labels of the images with the ids in `seen`, for a dataset that a config has cut down."""
        return self if seen is None else self.only(np.isin(self.images, seen))

    @property
    def pedestrian(self) -> int:
        """The category that the miss rate and KAIST lines are about."""
        named = [key for key, name in self.classes.items() if name.casefold() in ("person", "pedestrian")]
        candidates = named or list(self.classes)
        if len(candidates) != 1:
            raise InputError(f"{self.path}: the miss rate and KAIST lines need one class, or one named person.")
        return candidates[0]


def read_labels(path: str | Path) -> Labels:
    expected = (
        "images (id), categories (id, name) and annotations (image_id, category_id, bbox). "
        "The labels come first on the command line."
    )
    return parse_coco(Path(path), _from_coco, expected)


def parse_coco(path: Path, parse: Callable[[Path, Any], _Parsed], expected: str) -> _Parsed:
    """`parse` the file's JSON. If that has another structure, the error says what was `expected`."""
    coco = read_json(path)
    try:
        return parse(path, coco)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path}: not COCO labels ({type(error).__name__}: {error}). Expected {expected}") from None


def is_ignored(annotation: dict[str, Any]) -> bool:
    """Some exporters write a flag as text, and "0" is not set."""
    return any(int(annotation.get(flag) or 0) for flag in ("iscrowd", "ignore", "difficult"))


def _from_coco(path: Path, coco: dict[str, Any]) -> Labels:
    images = sorted(coco["images"], key=lambda image: (isinstance(image["id"], str), image["id"]))
    index = {str(image["id"]): number for number, image in enumerate(images)}
    if not images or len(index) < len(images):
        raise InputError(f"{path}: needs at least one image, and each image id only once.")
    classes = {int(category["id"]): category["name"] for category in coco["categories"]}
    rows = coco["annotations"]
    frame = np.array([index.get(str(row["image_id"]), -1) for row in rows], dtype=np.int64)
    sized = np.array([row["bbox"] for row in rows], dtype=np.float64).reshape(len(rows), 4)
    labels = np.array([row["category_id"] for row in rows], dtype=np.int64)
    for wrong, cause in (
        (frame < 0, "an unknown image"),
        (~np.isin(labels, list(classes)), "an unknown category"),
        (~np.isfinite(sized).all(axis=1) | (sized[:, 2:] < 0).any(axis=1), "a box that is NaN or of negative size"),
    ):
        if wrong.any():
            raise InputError(f"{path}: annotation {wrong.argmax() + 1} has {cause}. Correct or remove it.")

    videos, tags = zip(*map(_video_and_tags, images), strict=True)
    return Labels(
        path=path,
        classes=dict(sorted(classes.items())),
        images=np.array([image["id"] for image in images]),
        sizes=np.array([[image.get(side) or np.inf for side in ("width", "height")] for image in images], dtype=float),
        videos=_numbered(videos),
        tags={tag: np.array([tag in own for own in tags]) for tag in sorted(set().union(*tags))},
        frame=frame,
        boxes=from_xywh(sized),
        labels=labels,
        ignore=np.array([is_ignored(row) for row in rows], dtype=bool),
        occlusion=np.array([row.get("occlusion", 0) for row in rows], dtype=np.int64),
        frame_names={image["id"]: image.get("name") for image in images},
    )


def _video_and_tags(image: dict[str, Any]) -> tuple[str, list[str]]:
    if kaist := _KAIST_NAME.search(image.get("im_name") or image.get("file_name") or ""):
        # Sets 00-02 and 06-08 were filmed by day, 03-05 and 09-11 by night.
        return kaist[1] + kaist[2], image.get("tags") or ["night" if int(kaist[1]) // 3 % 2 else "day"]
    video = image.get("video_id", image.get("scene"))
    return f"frame {image['id']}" if video is None else f"video {video}", image.get("tags", [])


def _numbered(names: tuple[str, ...]) -> np.ndarray:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names])
