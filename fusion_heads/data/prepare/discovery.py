"""Which frames a split has, and the files of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from fusion_heads.data.io import annotations, images
from fusion_heads.data.io.annotations.coco import CocoImage, read_coco
from fusion_heads.data.io.pairing import Pairing, Search, in_natural_order
from fusion_heads.data.io.patterns import fields_of, find, find_frames, folded
from fusion_heads.data.prepare.card import LABELLED, UNSPLIT, Card, Split
from fusion_heads.data.prepare.class_lists import check_class_lists
from fusion_heads.data.prepare.references import References
from fusion_heads.errors import InputError

Say = Callable[[str], None]
_VAL_FOLDERS = ("val", "valid", "validation")  # Roboflow says valid


@dataclass(frozen=True)
class Frame:
    name: str
    files: dict[str, str | None]  # below the source; None where an optional modality is missing
    labels: str | CocoImage | None  # a file below the source, or an entry of a COCO file
    folder: str  # of the split that it came from
    own_id: int | str | None = None  # the image id that the source gives it


def matches(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name.casefold(), glob.casefold()) for glob in globs)


def find_splits(card: Card, source: Path, say: Say) -> dict[str, list[Frame]]:
    """The frames, in natural order, of each split that the source has. Every frame has all of its files."""
    _check_source(card, source)
    tree = _Tree(card, source)
    first, modality = next(iter(card.modalities.items()))
    splits: dict[str, list[Frame]] = {}
    for name in sorted(card.splits, key=lambda name: name == UNSPLIT):
        if name == UNSPLIT and splits:
            break
        folder = tree.folder_of(name)
        if frames := _SplitFiles(tree, card.splits[name], folder).frames(say):
            splits[name] = frames
        elif modality.patterns[0].startswith("{split}/") and any(find(source, folder)):
            what, patterns = f"{first} image", modality.patterns
            if tree.pairing(folder).paths[first]:
                what, patterns = "label file", tuple(card.splits[name].labels)
            [pattern] = _in_folder(patterns[:1], folder)
            raise InputError(f"{source}: no {what} matches {pattern}. Fill that split, or remove it.")
    if "val" in splits and card.splits["val"].lists and _files(splits["val"]) == _files(splits.get("test", [])):
        del splits["val"]  # one list serves as both, and nothing may be chosen on the test frames
    if not splits:
        lists = "".join(f", and a list at {split.lists[0]}" for split in card.splits.values() if split.lists)
        raise InputError(
            f"{source}: holds no split of {card.name}. The card expects {first} images at {modality.patterns[0]} and "
            f"labels at {next(iter(card.splits.values())).labels[0]}{lists}. See datasets/README.md."
        )
    tree.check_names_differ(splits)
    tree.report_unused([frame for frames in splits.values() for frame in frames], say)
    return splits


def find_unlabelled(card: Card, source: Path, say: Say) -> list[Frame]:
    """The frames in the card's `unlabelled` folder, if the source has it."""
    if card.unlabelled is None:
        return []
    return _SplitFiles(_Tree(card, source), Split.model_validate({}), card.unlabelled).frames(say)


def _files(frames: list[Frame]) -> list[str | None]:
    return [path for frame in frames for path in frame.files.values()]


def _check_source(card: Card, source: Path) -> None:
    for pattern, reason in card.refuse.items():
        if any(find(source, pattern)):
            raise InputError(f"{source}: {' '.join(reason)}")
    for path in card.chosen_paths:
        if not any(find(source, path)) and not any(find(source, f"{{split}}/{path}")):
            raise InputError(f"{source / path}: no such file or folder. Check the --option that names it.")


def _in_folder(patterns: Sequence[str], folder: str) -> tuple[str, ...]:
    return tuple(pattern.replace("{split}", folder) for pattern in patterns)


class _Tree:
    """A source folder as a card sees it. Splits that share their images share one listing of them."""

    def __init__(self, card: Card, source: Path) -> None:
        self.card, self.source = card, source
        self._first, modality = next(iter(card.modalities.items()))
        self._images = modality.patterns[0]
        self._pairings: dict[tuple[Search, ...], Pairing] = {}

    @property
    def has_split_folders(self) -> bool:
        return "{split}" in self._images

    @property
    def unsplit_modalities(self) -> list[str]:
        """Those whose files lie in one folder, while the first modality has a folder for each split."""
        if not self.has_split_folders:
            return []
        modalities = self.card.modalities.items()
        return [name for name, own in modalities if not any("{split}" in pattern for pattern in own.patterns)]

    def check_names_differ(self, splits: dict[str, list[Frame]]) -> None:
        for modality in self.unsplit_modalities:
            owners: dict[str | None, Frame] = {}
            for frame in (frame for frames in splits.values() for frame in frames if frame.files[modality]):
                if (other := owners.setdefault(frame.files[modality], frame)) is not frame:
                    raise InputError(
                        f"{self.source / str(frame.files[modality])}: fits both {other.files[self._first]} and "
                        f"{frame.files[self._first]}. Remove one of those, or give {modality} a folder for each split."
                    )

    def pairing(self, folder: str) -> Pairing:
        modalities = self.card.modalities
        searches = {name: Search(self.source, _in_folder(own.patterns, folder)) for name, own in modalities.items()}
        key = tuple(searches.values())
        if key not in self._pairings:
            optional = [name for name, own in modalities.items() if own.optional]
            self._pairings[key] = Pairing(searches, self.card.fields, optional)
        return self._pairings[key]

    def folder_of(self, name: str) -> str:
        """What `{split}` stands for in this split."""
        split = self.card.splits[name]
        if split.folder or name != "val":
            return split.folder or name
        taken = {other.folder for other in self.card.splits.values()}
        patterns = [pattern for pattern in (self._images, *split.lists, *split.labels) if "{split}" in pattern]
        for folder in _VAL_FOLDERS:
            if folder not in taken and any(self._has(pattern) for pattern in _in_folder(patterns, folder)):
                return folder
        return name

    def report_unused(self, frames: list[Frame], say: Say) -> None:
        listed = {path for pairing in self._pairings.values() for path in pairing.paths[self._first].values()}
        if unused := listed - {frame.files[self._first] for frame in frames}:
            say(f"{len(unused):,} {self._first} image(s) are in no split's list or labels, such as {min(unused)}.")
        if not self.has_split_folders:
            return
        above, _, below = self._images.partition("{split}")
        if "/" not in below:
            return
        read = {folded(frame.folder) for frame in frames} | {folded(self.card.unlabelled or "")}
        folders = {fields["split"] for _, fields in find(self.source, f"{above}{{split}}{below.partition('/')[0]}")}
        for folder in sorted(folders):
            if folded(folder) not in read and self._has(self._images.replace("{split}", folder)):
                say(f"The images in {folder} were not read. To use them, give a split in the card folder: {folder}.")

    def _has(self, pattern: str) -> bool:
        suffixes = (*images.SUFFIXES, *annotations.suffixes(), ".json")
        return any(find(self.source, pattern, suffixes))


class _SplitFiles:
    def __init__(self, tree: _Tree, split: Split, folder: str) -> None:
        self.card, self.source, self.split, self.folder = tree.card, tree.source, split, folder
        self.pairing = tree.pairing(folder)
        self.references = References(self.pairing)
        self.unsplit_modalities = tree.unsplit_modalities
        self.is_alone = len(self.card.splits) == 1 or split is self.card.splits.get(UNSPLIT)
        self.has_own_images = self.is_alone or tree.has_split_folders

    def frames(self, say: Say) -> list[Frame]:
        keys = self._keys()
        if not keys:
            return []
        self.pairing.check_every_modality_matches()
        if self._listed and not self._list_file:
            say(f"There is no {self.split.lists[0]}, so {len(keys):,} labelled frames stand in for that list.")
        listed_ids = {}
        if self.split.first_id is not None:
            order = self._listed or in_natural_order(keys)
            listed_ids = {key: number for number, key in enumerate(order, self.split.first_id)}
        frames = []
        for key in in_natural_order(keys):
            labels = self.labels.get(key)
            files = self.pairing.files(key, self.source / labels if isinstance(labels, str) else None)
            own_id = labels.id if isinstance(labels, CocoImage) else listed_ids.get(key)
            frames.append(Frame(self.pairing.names[key], files, labels, self.folder, own_id))
        if self.split.labels:
            self._check_labels(frames, say)
        return frames

    def _keys(self) -> set[str]:
        """Those of the split's list; or else of whichever, images or labels, the split does not share with others."""
        if self._listed is not None:
            if strays := [key for key in self._listed if not self._belongs(key)]:
                raise InputError(
                    f"{self.source / self._list_file}: lists {self.pairing.names[strays[0]]}, but the card keeps "
                    f"this split to {', '.join(self.split.only)}. Remove such frames from the list."
                )
            return set(self._listed)
        has_coco = any(isinstance(entry, CocoImage) for entry in self.labels.values())
        if self.split.lists or has_coco or not self.has_own_images:
            keys = set(self.labels)
        elif self.is_alone or all("{split}" in pattern for pattern in self.split.labels):
            keys = self.pairing.required_keys(self.unsplit_modalities) | self.labels.keys()
        else:
            keys = self.pairing.required_keys(self.unsplit_modalities)
        return set(filter(self._belongs, keys))

    def _belongs(self, key: str) -> bool:
        return not self.split.only or matches(key, self.split.only)

    @cached_property
    def _list_file(self) -> str:
        patterns = _in_folder(self.split.lists, self.folder)
        return next((path for pattern in patterns for path, _ in find(self.source, pattern)), "")

    @cached_property
    def _listed(self) -> list[str] | None:
        """The keys in the split's list: None if the card names no list, and the `unlisted` if the source lacks it."""
        if self.split.lists in ([], [LABELLED]):
            return None
        if self._list_file:
            return self.references.read_list(self.source / self._list_file)
        if not self.split.unlisted:
            return []
        return in_natural_order(key for key in self.labels if matches(key, self.split.unlisted))

    @cached_property
    def labels(self) -> dict[str, str | CocoImage]:
        """By frame key. Of the patterns with a file for each frame, the first that matches counts."""
        labels: dict[str, str | CocoImage] = {}
        for pattern in _in_folder(self.split.labels, self.folder):
            if pattern.lower().endswith(".json") and annotations.FORMATS[self.card.text_labels] != ".json":
                self._add_coco(pattern, labels)
            elif fields_of(pattern) and not labels:
                files = find_frames(self.source, [pattern], annotations.suffixes(), self.card.fields)
                labels |= {folded(name): path for name, path in files.items()}
                if "classes" not in self.pairing.names:  # labelImg keeps classes.txt among the labels
                    labels.pop("classes", None)
        return labels

    def _add_coco(self, pattern: str, labels: dict[str, str | CocoImage]) -> None:
        for path, _ in find(self.source, pattern, [".json"]):
            for image in read_coco(self.source / path):
                key = self.references.resolve(image.where, image.file_name)
                if labels.setdefault(key, image) is not image:
                    raise InputError(f"{image.where}: {image.file_name} is labelled twice. Keep one entry.")

    def _check_labels(self, frames: list[Frame], say: Say) -> None:
        """In YOLO datasets an image with no label file is background. If most have none, labels are likely missing."""
        files = [frame.labels for frame in frames if isinstance(frame.labels, str)]
        is_yolo = any(annotations.format_of(path, self.card.text_labels) == "yolo" for path in files)
        if is_yolo:
            check_class_lists(self.card, self.source, files)
        bare = [self.source / str(next(iter(frame.files.values()))) for frame in frames if frame.labels is None]
        if not bare:
            return
        background = self.card.background
        if background is None:
            background = is_yolo and len(bare) <= len(frames) / 2
        if background and len(bare) < len(frames):
            say(f"{len(bare):,} image(s) have no label file, and count as background, such as {bare[0]}.")
            return
        pattern = _in_folder(self.split.labels, self.folder)[0]
        fix = "Add them, with no object if nothing is in the frame."
        if option := next((key for key, value in self.card.options.items() if value in self.split.lists), None):
            fix = f"To take the frames that have labels in place of the list, give --option {option}={LABELLED}."
        elif len(bare) < len(frames):
            fix += " If every image without labels is background, give the card background: true."
        elif any(find(self.source, pattern.removesuffix(".txt"), [".json"])):
            fix = "A JSON file for each frame, as labelme writes, is not read. Export the labels as COCO, VOC or YOLO."
        raise InputError(f"{bare[0]}: has no labels at {pattern}. {fix}")
