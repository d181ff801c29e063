"""What image ids and category ids stand for. An id holds inside one file; a name holds everywhere."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

ImageId = Any  # a whole number or text
_IMAGE_SUFFIX = re.compile(r"\.(png|jpe?g|tiff?|bmp|webp|p[gp]m|jp2|npy)$", re.IGNORECASE)


@dataclass(frozen=True)
class Names:
    frames: Mapping[ImageId, str | None]  # image id -> name, or None where a file gives only the id
    classes: Mapping[int, str]  # category id -> name
    split: str | None = None  # splits can share frame names
    files: Mapping[ImageId, Sequence[str]] = field(default_factory=dict)  # image id -> each modality's file
    whole: bool = True  # whether `frames` lists the frames that have no detection too

    def frames_called(self, name: str) -> list[ImageId]:
        """The ids of the frames that another tool could mean by `name`. More than one means that it is ambiguous.

        A frame's own name comes first. Next are its files, with or without their folders and suffix.
        """
        if name in self._by_name:
            return self._by_name[name]
        for ending in _endings(name):
            if ending in self._by_ending:
                return self._by_ending[ending]
        return []

    def frames_numbered(self, number: int) -> list[ImageId]:
        """The ids of the frames whose file stem is this number, as `000042.jpg` is 42."""
        return self._by_number.get(str(number), [])

    @cached_property
    def has_frame_names(self) -> bool:
        return any(self.frames.values())

    @cached_property
    def _by_name(self) -> dict[str, list[ImageId]]:
        index: dict[str, list[ImageId]] = {}
        for image, name in self.frames.items():
            if name:
                index.setdefault(name, []).append(image)
        return index

    @cached_property
    def _by_ending(self) -> dict[str, list[ImageId]]:
        index: dict[str, list[ImageId]] = {}
        for image, name in self.frames.items():
            paths = [name or "", *self.files.get(image, ())]
            for ending in {ending for path in paths if path for ending in _endings(path)}:
                index.setdefault(ending, []).append(image)
        return index

    @cached_property
    def _by_number(self) -> dict[str, list[ImageId]]:
        index: dict[str, list[ImageId]] = {}
        for ending, images in self._by_ending.items():
            if ending.isdecimal():
                same = index.setdefault(ending.lstrip("0") or "0", [])
                same.extend(image for image in images if image not in same)
        return index


def class_key(name: str) -> str:
    """`Small_Vehicle` and `small vehicle` are one class."""
    return re.sub(r"[\s_-]+", "-", name.strip().casefold())


def pedestrian_class(classes: Mapping[int, str]) -> int | None:
    """The one category named person or pedestrian, or else the only one."""
    named = [category for category, name in classes.items() if class_key(name) in ("person", "pedestrian")]
    candidates = named or list(classes)
    return candidates[0] if len(candidates) == 1 else None


def without_suffix(path: str) -> str:
    return _IMAGE_SUFFIX.sub("", path.replace("\\", "/"))


def _endings(path: str) -> list[str]:
    """`a/b/C.png` ends in `a/b/c`, `b/c` and `c`."""
    parts = without_suffix(path).casefold().split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
