"""A dataset card: where each modality and the labels lie, and which classes count. See docs/own-sensors.md."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fusion_heads import shipped
from fusion_heads.data.io.annotations import TEXT_FORMATS, class_key
from fusion_heads.data.io.patterns import fields_of
from fusion_heads.data.manifest import MASKS, SPLITS
from fusion_heads.data.prepare.tiles import Cut
from fusion_heads.errors import InputError
from fusion_heads.files import check_keys
from fusion_heads.yaml_files import read_yaml

LABELLED = "labelled"  # as a split's list: every frame that has a label file


@dataclass(frozen=True)
class Modality:
    files: list[str]
    channels: int
    dtype: str | None = None  # by default, that of the first frame
    optional: bool = False  # a frame without it is kept, and gets a black image
    alone: bool = True  # whether the labels fit it well enough to train on it alone
    windows: dict[str, list[int]] = field(default_factory=dict)  # "WxH" of a file -> the part that shows the frame


@dataclass(frozen=True)
class Split:
    folder: str  # what {split} stands for
    labels: list[str]
    lists: list[str]  # where a list of its frames may be
    published: str


@dataclass(frozen=True)
class Card:
    path: Path
    classes: list[str]
    ignore: list[str]
    drop: list[str]
    modalities: dict[str, Modality]
    splits: dict[str, Split]  # "all" is for a source that has none of the others
    text_labels: str
    tags: dict[str, list[str]]  # tag -> globs on the frame's name
    video: re.Pattern[str] | None  # the part of a frame's name that says which video it is from
    run_length: int
    metric: str
    options: dict[str, str]
    chosen: list[str]  # the paths given as options, which must exist
    test_from_val: int | None  # one in this many validation frames becomes the test split
    cut: Cut | None
    mask_colours: list[list[int]]  # of each class, as RGB
    skip_with_masks: list[str]  # frames whose masks are known to be unusable
    unlabelled: str | None  # the folder of a split with images alone, whose labels a test server keeps
    refuse: dict[str, str]  # a path -> why a source that has it cannot be used

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def fields(self) -> list[str]:
        return fields_of(next(iter(self.modalities.values())).files[0])


def load_card(name: str, options: dict[str, str] | None = None, tiling: Cut | None = None) -> Card:
    """Read a shipped card by name, or any card by path. `options` override the card's own."""
    path = shipped.find(name, shipped.CARDS)
    card = read_yaml(path)
    rest = "about ignore drop splits text_labels tags video run_length metric options refuse "
    rest += "test_from_val resize mask_colours skip_with_masks unlabelled"
    check_keys(path, card, {"classes", "modalities", "labels"}, set(rest.split()))
    reader = _Reader(path, card, options or {})
    classes, ignore, drop = (reader.words(key, card.get(key, [])) for key in ("classes", "ignore", "drop"))
    names = [class_key(name) for name in classes + ignore + drop]
    if not isinstance(card["classes"], list) or not classes or len(set(names)) < len(names):
        raise InputError(f"{path}: classes must be a list of different names, such as [person, car].")
    modalities = {key: reader.modality(key, value) for key, value in reader.mapping("modalities").items()}
    if not modalities or next(iter(modalities.values())).optional or next(iter(modalities.values())).windows:
        raise InputError(f"{path}: modalities must start with one that every frame has, at the labels' size.")
    loaded = Card(
        path=path,
        classes=classes,
        ignore=ignore,
        drop=drop,
        modalities=modalities,
        splits=reader.splits([pattern for modality in modalities.values() for pattern in modality.files]),
        text_labels=reader.choice("text_labels", list(TEXT_FORMATS)),
        tags={tag: reader.words(f"tags.{tag}", globs) for tag, globs in reader.mapping("tags").items()},
        video=reader.expression("video"),
        run_length=reader.count("run_length", card.get("run_length", 10)),
        metric=reader.choice("metric", ["coco", "voc", "voc07", "miss-rate"]),
        options=reader.options,
        test_from_val=reader.count("test_from_val", card["test_from_val"]) if "test_from_val" in card else None,
        cut=tiling or (Cut(reader.count("resize", card["resize"])) if "resize" in card else None),
        mask_colours=reader.colours(classes),
        skip_with_masks=reader.words("skip_with_masks", card.get("skip_with_masks", [])),
        unlabelled=reader.paths("unlabelled", card["unlabelled"])[0] if "unlabelled" in card else None,
        chosen=reader.paths("--option", [value for value in (options or {}).values() if value != LABELLED]),
        refuse={key: " ".join(reader.words("refuse", why)) for key, why in reader.mapping("refuse").items()},
    )
    _check_fields(loaded)
    return loaded


def _check_fields(card: Card) -> None:
    images = [pattern for modality in card.modalities.values() for pattern in modality.files]
    labels = [pattern for split in card.splits.values() for pattern in split.labels]
    for pattern in images + [pattern for pattern in labels if fields_of(pattern)]:
        if not card.fields or set(fields_of(pattern)) != set(card.fields):
            raise InputError(f"{card.path}: {pattern!r} must name a frame as every pattern does, such as by {{name}}.")


class _Reader:
    """Values of the right type, or an error that names the key."""

    def __init__(self, path: Path, card: dict[str, Any], options: dict[str, str]) -> None:
        self.path, self.card = path, card
        self.options = {key: " ".join(self.words(key, value)) for key, value in self.mapping("options").items()}
        if unknown := options.keys() - self.options.keys():
            raise InputError(f"{path}: has no option {unknown.pop()!r}. It has: {', '.join(self.options) or 'none'}.")
        self.options |= options

    def fail(self, key: str, expected: str) -> InputError:
        return InputError(f"{self.path}: {key} must be {expected}.")

    def mapping(self, key: str) -> dict[str, Any]:
        value = self.card.get(key, {})
        if not isinstance(value, dict):
            raise self.fail(key, "a mapping")
        return {str(name): entry for name, entry in value.items()}

    def words(self, key: str, value: Any) -> list[str]:
        values = value if isinstance(value, list) else [value]
        if not all(type(word) in (str, int) for word in values):
            raise self.fail(key, "text, or a list of texts. Put quotes around words like no, and around patterns")
        return [str(word) for word in values]

    def paths(self, key: str, value: Any) -> list[str]:
        paths = [
            re.sub(r"\$(\w+)", lambda match: self.options.get(match[1], match[0]), word).replace("\\", "/")
            for word in self.words(key, value)
        ]
        if any(not path.strip("./") or path.startswith("/") or ".." in path.split("/") for path in paths):
            raise self.fail(key, "a path inside the source folder")
        return paths

    def count(self, key: str, value: Any) -> int:
        if type(value) is not int or value < 1:
            raise self.fail(key, "a positive whole number")
        return value

    def choice(self, key: str, choices: list[str]) -> str:
        if (value := self.card.get(key, choices[0])) not in choices:
            raise self.fail(key, f"one of {', '.join(choices)}")
        return value

    def colours(self, classes: list[str]) -> list[list[int]]:
        given = self.mapping("mask_colours")
        colours = [given.get(name, []) for name in classes] if given else []
        if not all(isinstance(rgb, list) and [type(value) for value in rgb] == [int] * 3 for rgb in colours):
            raise self.fail("mask_colours", "a mapping from every class to its [red, green, blue]")
        return colours

    def expression(self, key: str) -> re.Pattern[str] | None:
        try:
            return re.compile(self.card[key], re.IGNORECASE) if key in self.card else None
        except (re.error, TypeError):
            raise self.fail(key, "a regular expression") from None

    def modality(self, name: str, entry: Any) -> Modality:
        key = f"modalities.{name}"
        check_keys(
            f"{self.path}: {key}", entry, {"channels"}, {"folder", "files", "dtype", "optional", "alone", "windows"}
        )
        if not re.fullmatch(r"[\w-]+", name) or ("folder" in entry) == ("files" in entry):
            raise self.fail(key, "named with letters, digits, _ and - only, and have either folder or files")
        channels, windows = self.count(f"{key}.channels", entry["channels"]), entry.get("windows", {})
        if name == MASKS or (name == "rgb" and channels != 3):
            raise self.fail(key, f"named otherwise: rgb is for three channels, and {MASKS} for class masks")
        if not isinstance(windows, dict) or not all(_is_window(size, box) for size, box in windows.items()):
            raise self.fail(f"{key}.windows", "like {1800x1600: [x1, y1, x2, y2]}, in whole pixels inside the image")
        files = self.paths(key, entry.get("files", entry.get("folder")))
        if "folder" in entry:
            files = [f"{{split}}/{folder}/{{name}}" for folder in files]
        dtype = self.words(f"{key}.dtype", entry["dtype"])[0] if "dtype" in entry else None
        return Modality(files, channels, dtype, bool(entry.get("optional")), bool(entry.get("alone", True)), windows)

    def labels(self, key: str, value: Any) -> list[str]:
        paths = self.paths(key, value)
        if isinstance(value, str) and "{" not in paths[0] and not paths[0].lower().endswith(".json"):
            return [f"{{split}}/{paths[0]}/{{name}}.txt"]
        return paths

    def splits(self, images: list[str]) -> dict[str, Split]:
        labels, given = self.labels("labels", self.card["labels"]), self.mapping("splits")
        check_keys(f"{self.path}: splits", given, set(), {*SPLITS, "all"})
        names = SPLITS if any("{split}" in pattern for pattern in images + labels) else ["all"]
        splits = {}
        for name, entry in (given or {name: {} for name in names}).items():
            key = f"splits.{name}"
            check_keys(f"{self.path}: {key}", entry, set(), {"folder", "list", "labels", "published"})
            splits[name] = Split(
                folder=self.paths(key, entry.get("folder", name))[0],
                labels=self.labels(key, entry["labels"]) if "labels" in entry else labels,
                lists=self.paths(key, entry.get("list", [])),
                published=" ".join(self.words(key, entry.get("published", []))),
            )
        return splits


def _is_window(size: Any, box: Any) -> bool:
    match = re.fullmatch(r"(\d+)x(\d+)", str(size))
    if not (match and isinstance(box, list) and [type(side) for side in box] == [int] * 4):
        return False
    return 0 <= box[0] < box[2] <= int(match[1]) and 0 <= box[1] < box[3] <= int(match[2])
