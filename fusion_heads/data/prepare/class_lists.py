"""YOLO labels number their classes, so every list of classes that comes with them must agree with the card."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from fusion_heads.data.prepare.card import Card
from fusion_heads.errors import InputError
from fusion_heads.files import read_text
from fusion_heads.structures.names import class_key
from fusion_heads.yaml_files import read_yaml

# As labelImg, Darknet, Roboflow and Ultralytics name them.
_FILE = re.compile(r"classes\.txt|[^.].*\.(names|labels|ya?ml)", re.IGNORECASE)
_LINE = re.compile(r'(?:(\d+)[\s,;:"]+)?(.+)')


def check_class_lists(card: Card, source: Path, label_files: Iterable[str]) -> None:
    """Looks in the folders of the `label_files`, and in each one above them up to `source`."""
    labels = set(label_files)
    label_folders = {Path(folder) for folder in {path.rpartition("/")[0] for path in labels}}
    for path, listed in class_lists(source, label_folders, labels):
        _check(card, path, listed)


def class_lists(
    source: Path, folders: Iterable[Path], labels: Collection[str] = ()
) -> Iterator[tuple[Path, dict[int, str]]]:
    """Each list in the `folders` of `source` or above them, as number -> name. `labels` are files that are no list."""
    for folder in sorted({above for own in folders for above in (own, *own.parents)}):
        for name in sorted(filter(_FILE.fullmatch, os.listdir(source / folder))):  # noqa: PTH208
            path = source / folder / name
            if path.is_file() and (folder / name).as_posix() not in labels:
                listed = _from_yaml(path) if path.suffix.lower() in (".yaml", ".yml") else _from_text(path)
                if listed:
                    yield path, listed


def _check(card: Card, path: Path, listed: dict[int, str]) -> None:
    """A list may go on past the card's classes, because a label with such a number is refused on its own."""
    for number, name in listed.items():
        if number >= len(card.classes) or name == str(number):  # Roboflow names unnamed classes by their numbers
            continue
        if card.category_ids.get(class_key(name)) != number + 1:
            raise InputError(
                f"{path}: class {number} is {name[:80]!r}, but the card has {', '.join(card.classes)}, in that order. "
                "Prepare with a card that lists your classes in this file's order or, if that is only another name "
                f"for {card.classes[number]}, add it to the card's spellings."
            )


def _from_text(path: Path) -> dict[int, str]:
    """`name` or `number name` on each line."""
    lines = [line.strip(' \t,;"') for line in read_text(path).splitlines()]
    entries = [entry for line in lines if not line.startswith("#") and (entry := _LINE.fullmatch(line))]
    numbered = {int(entry[1]): entry[2] for entry in entries if entry[1]}
    return numbered or dict(enumerate(entry[2] for entry in entries))


def _from_yaml(path: Path) -> dict[int, str]:
    """Ultralytics' `names`, as a list or a mapping from 0. A YAML file about anything else lists no class."""
    if not re.search(rb"\bnames\W?\s*:", path.read_bytes()):
        return {}
    content = read_yaml(path)
    if not isinstance(content, dict):
        return {}
    if "kpt_shape" in content:
        raise InputError(f"{path}: these are pose labels, whose keypoints would pass for outlines. Export boxes alone.")
    names = content.get("names")
    if isinstance(names, list):
        names = dict(enumerate(names))
    if not isinstance(names, dict):
        return {}
    return {int(number): str(name) for number, name in names.items() if str(number).isdecimal()}
