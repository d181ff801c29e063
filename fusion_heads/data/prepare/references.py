"""The frame that a list or a COCO file means: by its name, or by the end of any modality's path."""

import re
from functools import cached_property
from pathlib import Path

from fusion_heads.data.io import annotations, images
from fusion_heads.data.io.pairing import Pairing
from fusion_heads.data.io.patterns import folded
from fusion_heads.errors import InputError
from fusion_heads.files import read_text
from fusion_heads.structures.names import Names


class References:
    def __init__(self, pairing: Pairing) -> None:
        self.pairing = pairing

    def resolve(self, where: str, entry: str) -> str:
        """The key of the frame that `entry` names."""
        keys = self._candidates(entry)
        if len(keys) != 1:
            pattern = next(iter(self.pairing.searches.values())).patterns[0]
            cause = "fits several frames" if keys else f"has no image at {pattern}"
            raise InputError(f"{where}: {entry[:200]!r} {cause}. Correct or remove the entry.")
        return keys[0]

    def read_list(self, path: Path) -> list[str]:
        """The key of the frame on each line, in order."""
        lines = ((number, line.strip(' \t,;"')) for number, line in enumerate(read_text(path).split("\n"), 1))
        entries = [(f"{path}:{number}", entry) for number, entry in lines if entry and not entry.startswith("#")]
        if entries and self._is_title(entries[0][1]):
            entries = entries[1:]
        if not entries:
            raise InputError(f"{path}: names none of the images. List one frame on each line.")
        return [self.resolve(where, entry) for where, entry in entries]

    def _is_title(self, line: str) -> bool:
        """Words, or a word with no digit, that name no frame and no file."""
        if line.lower().endswith(images.SUFFIXES + annotations.suffixes()) or self._candidates(line):
            return False
        return " " in line or not re.search(r"\d", line)

    def _candidates(self, entry: str) -> list[str]:
        name = folded(entry).replace("\\", "/")
        if name in self.pairing.names:
            return [name]
        if name.endswith(annotations.suffixes()):
            name = name.rpartition(".")[0]
        return self._names.frames_called(name)

    @cached_property
    def _names(self) -> Names:
        keys = self.pairing.names
        files = {key: [folded(paths[key]) for paths in self.pairing.paths.values() if key in paths] for key in keys}
        return Names({key: key for key in keys}, classes={}, files=files)
