"""YOLO labels number their classes, so every list of classes that comes with them must agree with the card."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from fusion_heads.data.io.class_lists import CLASS_LIST, read_class_list
from fusion_heads.data.prepare.card import Card
from fusion_heads.errors import InputError
from fusion_heads.structures.names import class_key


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
        for name in sorted(filter(CLASS_LIST.fullmatch, os.listdir(source / folder))):  # noqa: PTH208
            path = source / folder / name
            if path.is_file() and (folder / name).as_posix() not in labels:
                listed = read_class_list(path)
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
