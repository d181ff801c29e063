"""What image ids and category ids stand for. An id holds inside one file; a name holds everywhere."""

import re
from collections.abc import Iterable, Mapping, Sequence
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

    @cached_property
    def has_frame_names(self) -> bool:
        return any(self.frames.values())

    def frames_called(self, name: str) -> list[ImageId]:
        """The ids of the frames that another tool could mean by `name`. More than one means that it is ambiguous.

        A frame's own name comes first. Then `name` may be the end of the path of one of its files, or end in it.
        The suffix and letter case do not matter, nor whether `/` or `_` joins the parts of a name.
        """
        if name in self._by_name:
            return self._by_name[name]
        whole, *shorter = _endings(name)
        if whole in self._by_ending:
            return self._by_ending[whole]
        for ending in (whole.replace("/", "_"), *shorter):
            if ending in self._by_path:
                return self._by_path[ending]
        return []

    def frames_numbered(self, number: int) -> list[ImageId]:
        """The ids of the frames whose file stem is this number, as that of `000042.jpg` is 42."""
        return self._by_number.get(str(number), [])

    @cached_property
    def _by_name(self) -> dict[str, list[ImageId]]:
        return _index((name, image) for image, name in self.frames.items() if name)

    @cached_property
    def _paths(self) -> list[tuple[list[str], ImageId]]:
        """The endings of each frame's name, and of each of its files."""
        frames = self.frames.items()
        return [
            (_endings(path), image) for image, name in frames for path in (name, *self.files.get(image, ())) if path
        ]

    @cached_property
    def _by_ending(self) -> dict[str, list[ImageId]]:
        return _index((ending, image) for endings, image in self._paths for ending in endings)

    @cached_property
    def _by_path(self) -> dict[str, list[ImageId]]:
        paths = [(endings[0], image) for endings, image in self._paths]
        return _index((key, image) for path, image in paths for key in (path, path.replace("/", "_")))

    @cached_property
    def _by_number(self) -> dict[str, list[ImageId]]:
        stems = [(endings[-1], image) for endings, image in self._paths]
        return _index((stem.lstrip("0") or "0", image) for stem, image in stems if stem.isdecimal())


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


def _index(entries: Iterable[tuple[str, ImageId]]) -> dict[str, list[ImageId]]:
    index: dict[str, list[ImageId]] = {}
    for key, image in dict.fromkeys(entries):
        index.setdefault(key, []).append(image)
    return index
