"""Finding files by a pattern such as `images/{video}/lwir/{frame}`, in any letter case."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from fusion_heads.errors import InputError

Fields = dict[str, str]
FIELD = re.compile(r"\{(\w+)\}")
# Roboflow exports `a.png` as `a_png.rf.<hash>.jpg`, and adds such a mark again each time that it is uploaded.
ROBOFLOW_MARK = re.compile(r"(?:(?:_(?:jpe?g|png|bmp|tiff?|webp))*[.-]rf[.-][0-9a-z]{16,40})+(?=\.\w+$)", re.IGNORECASE)


def folded(text: str) -> str:
    """What two names have in common if they differ in letter case, or in how macOS stores their accents."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


def find(root: Path, pattern: str, suffixes: Sequence[str] = ()) -> Iterator[tuple[str, Fields]]:
    """Each match's path below `root`, and the values of its fields. A field stays within one file or folder name.

    A `*` stands for any text, which is no part of a frame's name.
    With `suffixes`, a match is a file that ends in one of them, or in the pattern's own if that is one of them.
    """
    parts = [_expression(part) for part in unicodedata.normalize("NFC", pattern).split("/") if part not in ("", ".")]
    if suffixes and not pattern.lower().endswith(tuple(suffixes)):
        parts[-1] += f"(?:{'|'.join(map(re.escape, suffixes))})"
    return _walk(str(root), "", [re.compile(part, re.IGNORECASE) for part in parts], {}, bool(suffixes))


def find_frames(root: Path, patterns: Sequence[str], suffixes: Sequence[str], order: Sequence[str]) -> dict[str, str]:
    """Frame name -> path. The name is the fields in `order`, joined by slashes.

    It leaves out Roboflow's mark, except among several copies of one image, which only the mark tells apart.
    """
    names = {
        path: "/".join(fields[field] for field in order)
        for pattern in patterns
        for path, fields in find(root, pattern, suffixes)
    }
    copies = Counter(folded(name) for path, name in names.items() if ".rf." in path.lower())
    frames: dict[str, tuple[str, str]] = {}
    for path, name in names.items():
        if copies and copies[folded(name)] > 1 and (mark := ROBOFLOW_MARK.search(path)):
            name += mark[0]
        twin = frames.setdefault(folded(name), (name, path))[1]
        if twin != path:
            raise InputError(f"{root / path}: names the same frame as {twin}. Keep one of them.")
    return dict(frames.values())


def fields_of(pattern: str) -> list[str]:
    return [field for field in dict.fromkeys(FIELD.findall(pattern)) if field != "split"]


def _expression(part: str) -> str:
    """A regular expression for one file or folder name. Groups start with f, since a field may start with a digit."""
    pieces = FIELD.split(part)  # text and fields in turn
    seen = set()
    for index, piece in enumerate(pieces):
        if index % 2 == 0:
            pieces[index] = ".*?".join(map(re.escape, piece.split("*")))
        elif piece in seen:
            pieces[index] = f"(?P=f{piece})"
        else:
            pieces[index] = f"(?P<f{piece}>.+?)"
            seen.add(piece)
    return "".join(pieces)


def _walk(
    folder: str, below: str, parts: list[re.Pattern[str]], fields: Fields, files_only: bool
) -> Iterator[tuple[str, Fields]]:
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        name = unicodedata.normalize("NFC", entry.name)
        if files_only and ".rf." in name.lower():
            name = ROBOFLOW_MARK.sub("", name)
        match = parts[0].fullmatch(name)
        if not match or entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        own = {key[1:]: value for key, value in match.groupdict().items()}
        if any(folded(fields[key]) != folded(own[key]) for key in own.keys() & fields.keys()):
            continue
        if len(parts) == 1:
            if not (files_only and entry.is_dir()):
                yield below + entry.name, fields | own
        elif entry.is_dir():
            yield from _walk(entry.path, f"{below}{entry.name}/", parts[1:], fields | own, files_only)
