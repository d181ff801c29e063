"""Which frames a split has, and the files of each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fusion_heads.data.io import annotations, images
from fusion_heads.data.io.annotations.coco import CocoImage, read_coco
from fusion_heads.data.io.annotations.yolo import check_class_list
from fusion_heads.data.io.patterns import fields_of, find, find_frames, find_modalities, folded
from fusion_heads.data.prepare.card import LABELLED, Card, Split
from fusion_heads.data.prepare.references import References
from fusion_heads.errors import InputError


@dataclass(frozen=True)
class Frame:
    name: str
    files: dict[str, str | None]  # below the source; None where an optional modality is missing
    labels: str | CocoImage | None
    folder: str  # of the split that it came from


def find_splits(card: Card, source: Path, say: Callable[[str], None]) -> dict[str, list[Frame]]:
    """The frames, by name, of each split that the source has. Every frame has all of its files."""
    for pattern, reason in card.refuse.items():
        if any(find(source, pattern)):
            raise InputError(f"{source}: {reason}")
    for path in card.chosen:
        if not any(find(source, path)):
            raise InputError(f"{source / path}: no such file or folder. Check the --option that names it.")
    listings: dict[tuple[tuple[str, ...], ...], dict[str, dict[str, str]]] = {}
    splits: dict[str, list[Frame]] = {}
    first, modality = next(iter(card.modalities.items()))
    for name, split in sorted(card.splits.items(), key=lambda item: item[0] == "all"):
        if name == "all" and splits:
            break
        patterns = {key: _for_split(own.files, split) for key, own in card.modalities.items()}
        if (shared := tuple(patterns.values())) not in listings:
            listings[shared] = find_modalities(source, patterns, images.SUFFIXES, card.fields)
        if frames := _Split(card, source, split, listings[shared]).frames():
            splits[name] = frames
        elif modality.files[0].startswith("{split}/") and any(find(source, split.folder)):
            raise InputError(f"{source}: no {first} image matches {patterns[first][0]}. Fill that split, or remove it.")
    if not splits:
        lists = "".join(f", and a list at {split.lists[0]}" for split in card.splits.values() if split.lists)
        raise InputError(
            f"{source}: holds no split of {card.name}. The card expects {first} images at {modality.files[0]} and "
            f"labels at {next(iter(card.splits.values())).labels[0]}{lists}. See datasets/README.md."
        )
    used = {frame.files[first] for frames in splits.values() for frame in frames}
    if unused := {path for listing in listings.values() for path in listing[first].values()} - used:
        say(f"{len(unused):,} {first} image(s) are in no split's list or labels, such as {min(unused)}.")
    return splits


def find_unlabelled(card: Card, source: Path) -> list[Frame]:
    """The frames in the card's `unlabelled` folder, if the source has it."""
    if card.unlabelled is None:
        return []
    split = Split(card.unlabelled, labels=[], lists=[], published="")
    patterns = {key: _for_split(own.files, split) for key, own in card.modalities.items()}
    return _Split(card, source, split, find_modalities(source, patterns, images.SUFFIXES, card.fields)).frames()


def _for_split(patterns: list[str], split: Split) -> tuple[str, ...]:
    return tuple(pattern.replace("{split}", split.folder) for pattern in patterns)


class _Split:
    def __init__(self, card: Card, source: Path, split: Split, listing: dict[str, dict[str, str]]) -> None:
        self.card, self.source, self.split = card, source, split
        self.names = {folded(name): name for files in reversed(listing.values()) for name in files}
        self.files = {key: {folded(name): path for name, path in files.items()} for key, files in listing.items()}
        self.references = References(self.files, self._pattern(next(iter(listing))))

    def frames(self) -> list[Frame]:
        """Those of the split's list; or else of whichever, images or labels, the split does not share with others."""
        card, split = self.card, self.split
        alone = len(card.splits) == 1 or split is card.splits.get("all")
        own_images = alone or "{split}" in next(iter(card.modalities.values())).files[0]
        if split.lists and split.lists != [LABELLED]:
            lists = [path for pattern in _for_split(split.lists, split) for path, _ in find(self.source, pattern)]
            keys = self.references.read_list(self.source / lists[0]) if lists else set()
        elif split.lists or not own_images or any(isinstance(entry, CocoImage) for entry in self.labels.values()):
            keys = set(self.labels)
        else:
            own_labels = alone or all("{split}" in pattern for pattern in split.labels)
            keys = set(self.labels if own_labels else ()).union(
                *(files for key, files in self.files.items() if not card.modalities[key].optional)
            )
        for key, files in self.files.items() if keys else ():
            if not files:
                raise InputError(f"{self.source}: no {key} image matches {self._pattern(key)}. Check the folder.")
        return [self._frame(key) for key in sorted(keys)]

    @cached_property
    def labels(self) -> dict[str, str | CocoImage]:
        patterns = _for_split(self.split.labels, self.split)
        per_frame = (pattern for pattern in patterns if fields_of(pattern))
        found = (find_frames(self.source, [pattern], annotations.SUFFIXES, self.card.fields) for pattern in per_frame)
        named: dict[str, str] = next(filter(None, found), {})
        labels: dict[str, str | CocoImage] = {folded(name): path for name, path in named.items()}
        if "classes" not in self.names and isinstance(class_list := labels.pop("classes", None), str):
            check_class_list(self.source / class_list, self.card.classes)
        if self.card.text_labels == "yolo" and any(path.lower().endswith(".txt") for path in named.values()):
            for path, _ in find(self.source, "classes.txt"):
                check_class_list(self.source / path, self.card.classes)
        for pattern in patterns:
            for path, _ in find(self.source, pattern, [".json"]) if pattern.lower().endswith(".json") else ():
                for image in read_coco(self.source / path):
                    if labels.setdefault(self.references.resolve(image.where, image.file_name), image) is not image:
                        raise InputError(f"{image.where}: {image.file_name} is labelled twice. Keep one entry.")
        return labels

    def _frame(self, key: str) -> Frame:
        files = {modality: paths.get(key) for modality, paths in self.files.items()}
        missing = [
            modality for modality, path in files.items() if not (path or self.card.modalities[modality].optional)
        ]
        if not missing and (key in self.labels or not self.split.labels):
            return Frame(self.names[key], files, self.labels.get(key), self.split.folder)
        seen = self.source / next(path for path in (*files.values(), self.labels.get(key)) if isinstance(path, str))
        if missing:
            raise InputError(
                f"{seen}: has no {missing[0]} partner at {self._pattern(missing[0])}. "
                "Add that image, or remove the frame's other files."
            )
        wanted = _for_split(self.split.labels, self.split)[0]
        raise InputError(f"{seen}: has no labels at {wanted}. Add them, with no object if nothing is in the frame.")

    def _pattern(self, modality: str) -> str:
        return _for_split(self.card.modalities[modality].files, self.split)[0]
