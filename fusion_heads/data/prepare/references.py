"""The frame that a list or a COCO file means: by its name, or by the end of any modality's path."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from fusion_heads.data.io import annotations, images
from fusion_heads.data.io.patterns import folded
from fusion_heads.errors import InputError
from fusion_heads.files import read_text

_SUFFIX = re.compile(f"({'|'.join(map(re.escape, images.SUFFIXES + annotations.SUFFIXES))})$", re.IGNORECASE)


class References:
    """`files` is modality -> folded frame name -> path. `pattern` says in errors where images were looked for."""

    def __init__(self, files: dict[str, dict[str, str]], pattern: str) -> None:
        self.files, self.pattern = files, pattern

    def resolve(self, where: str, entry: str) -> str:
        keys = self._candidates(entry)
        if len(keys) != 1:
            cause = "fits several frames" if keys else f"has no image at {self.pattern}"
            raise InputError(f"{where}: {entry[:200]!r} {cause}. Correct or remove the entry.")
        return keys[0]

    def read_list(self, path: Path) -> set[str]:
        """One frame on each line. The first may be a title: words, or a word with no digit, that name no frame."""
        lines = ((number, line.strip(' \t,;"')) for number, line in enumerate(read_text(path).split("\n"), 1))
        entries = [(f"{path}:{number}", entry) for number, entry in lines if entry and not entry.startswith("#")]
        first = entries[0][1] if entries else ""
        if (" " in first or not re.search(r"\d", first)) and not (_SUFFIX.search(first) or self._candidates(first)):
            entries = entries[1:]
        if not entries:
            raise InputError(f"{path}: names none of the images. List one frame on each line.")
        return {self.resolve(where, entry) for where, entry in entries}

    def _candidates(self, entry: str) -> list[str]:
        name = folded(entry).replace("\\", "/")
        for tail in (name, *_tails(name)):
            if any(tail in files for files in self.files.values()):
                return [tail]
            if tail in self._by_tail:
                return self._by_tail[tail]
        return []

    @cached_property
    def _by_tail(self) -> dict[str, list[str]]:
        """Up to two frames for each end of a path, which is enough to tell one from several."""
        found: dict[str, list[str]] = {}
        for files in self.files.values():
            for key, path in files.items():
                for tail in _tails(folded(path)):
                    owners = found.setdefault(tail, [])
                    if len(owners) < 2 and key not in owners:
                        owners.append(key)
        return found


def _tails(path: str) -> Iterator[str]:
    """a/b/c, b/c and c for a/b/c.png."""
    parts = _SUFFIX.sub("", path).split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))
