"""The ground truth of a split, as columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.structures.groups import index_in, stable_order
from fusion_heads.structures.names import ImageId, Names, pedestrian_class

_PER_BOX = ("frame", "boxes", "labels", "ignore", "occlusion")
_PER_FRAME = ("images", "sizes", "videos")


@dataclass(frozen=True, eq=False)
class Labels:
    """I frames and K classes, each in order of id, and G boxes."""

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
    frame_names: Mapping[ImageId, str | None] = field(default_factory=dict)  # of the whole split, as listed
    files: Mapping[ImageId, Sequence[str]] = field(default_factory=dict)
    split: str | None = None
    placeholder: int | None = None  # the empty category that Roboflow puts above the real ones

    @cached_property
    def names(self) -> Names:
        frames = self.frame_names or dict.fromkeys(self.images.tolist())
        return Names(frames, self.classes, self.split, self.files)

    @cached_property
    def categories(self) -> np.ndarray:
        """[K] the category ids."""
        return np.array(list(self.classes), dtype=np.int64)

    @cached_property
    def objects_by_class(self) -> tuple[np.ndarray, np.ndarray]:
        """The frame of each counted object, in order of class, and [K + 1] where each class starts among them."""
        classes = self.classes_of(self.labels[~self.ignore])
        order = stable_order(classes)
        return self.frame[~self.ignore][order], classes[order].searchsorted(np.arange(len(self.classes) + 1))

    @cached_property
    def real_classes(self) -> dict[int, str]:
        """The classes that YOLO numbers from 0, in that order."""
        return {category: name for category, name in self.classes.items() if category != self.placeholder}

    @property
    def pedestrian(self) -> int:
        """The category that the miss rate and KAIST lines are about."""
        category = pedestrian_class(self.real_classes)
        if category is None:
            raise InputError(f"{self.path}: the miss rate and KAIST lines need one class, or one named person.")
        return category

    def frames_of(self, image: np.ndarray) -> np.ndarray:
        """The frame index of each image id, or -1."""
        return index_in(self.images, image)

    def box_scales(self, image: np.ndarray) -> np.ndarray:
        """[N, 4] what takes a box in each of these frames from fractions to pixels."""
        sizes = self.sizes[self.frames_of(image)]
        if np.isinf(sizes).any():
            raise InputError(
                f"{self.path}: YOLO boxes are fractions of their frame. Give each image's width and height."
            )
        return np.tile(sizes, 2)

    def classes_of(self, labels: np.ndarray) -> np.ndarray:
        """The class index of each category id, or -1."""
        return index_in(self.categories, labels)

    def only(self, frames: np.ndarray) -> "Labels":
        """The labels of the frames where the mask `frames` [I] is set."""
        columns = {name: getattr(self, name)[frames[self.frame]] for name in _PER_BOX}
        columns["frame"] = (frames.cumsum() - 1)[columns["frame"]]
        columns |= {name: getattr(self, name)[frames] for name in _PER_FRAME}
        tags = {tag: mask[frames] for tag, mask in self.tags.items()}
        return replace(self, tags=tags, frame_names=self.names.frames, **columns)

    def shown(self, seen: np.ndarray | None) -> "Labels":
        """The labels of the images with the ids in `seen`, for a dataset that a config has cut down."""
        return self if seen is None else self.only(np.isin(self.images, seen))
