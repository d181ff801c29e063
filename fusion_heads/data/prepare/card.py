"""A dataset card: where each modality and the labels lie, and which classes count. See docs/own-sensors.md."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    ValidationInfo,
    WrapValidator,
    field_validator,
    model_validator,
)

from fusion_heads import shipped
from fusion_heads.data.io import annotations
from fusion_heads.data.io.annotations.voc import CVAT_ADVICE
from fusion_heads.data.io.headers import Dtype
from fusion_heads.data.io.patterns import fields_of
from fusion_heads.data.manifest import MASKS, SPLITS
from fusion_heads.data.manifest_schema import PixelBox
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError
from fusion_heads.schema import Schema, validated
from fusion_heads.structures.names import class_key
from fusion_heads.yaml_files import read_yaml

LABELLED = "labelled"  # as a split's list: every frame that has a label file
UNSPLIT = "all"  # the split of a source that has none of the others


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _inside_source(path: str, info: ValidationInfo) -> str:
    """The path with each `$option` filled in. The context of validation holds the options."""
    path = re.sub(r"\$(\w+)", lambda match: (info.context or {}).get(match[1], match[0]), path).replace("\\", "/")
    if not path.strip("./") or path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f"{path[:200]!r} must be a path inside the source folder.")
    return path


def _label_patterns(value: Any, handler: Any) -> list[str]:
    """A lone name with no field is a folder of text files in each split's folder, or else a COCO file."""
    patterns = handler(value)
    if isinstance(value, list) or fields_of(patterns[0]):
        return patterns
    if patterns[0].lower().endswith(".xml"):
        raise ValueError(f"{CVAT_ADVICE} For VOC, give a pattern such as Annotations/{{name}}.xml.")
    if "{" in patterns[0] or patterns[0].lower().endswith(".json"):
        return patterns
    return [f"{{split}}/{patterns[0]}/{{name}}.txt"]


Count = Annotated[int, Field(gt=0)]
Byte = Annotated[int, Field(ge=0, le=255)]
Words = Annotated[list[str], BeforeValidator(_as_list)]
SourcePath = Annotated[str, AfterValidator(_inside_source)]
SourcePaths = Annotated[list[SourcePath], BeforeValidator(_as_list), Field(min_length=1)]
LabelPatterns = Annotated[SourcePaths, WrapValidator(_label_patterns)]


def _registration_in_short(value: Any) -> Any:
    if isinstance(value, list):
        return {"matrix": value}
    if isinstance(value, str):
        if value not in ("estimate", "resize"):
            raise ValueError("give estimate, resize, a matrix, or a mapping with within, matrix or points.")
        return {"resize": value == "resize"}
    return value


class RegistrationEntry(Schema):
    """How a modality gets onto the first one. With no matrix, points or resizing, a matrix is estimated."""

    matrix: list[list[FiniteFloat]] = Field([], description="2x3 or 3x3, from its pixels to the first modality's.")
    points: list[list[FiniteFloat]] = Field([], description="Each is x and y in it, then in the first modality.")
    resize: bool = Field(False, description="Its whole image shows the first modality's whole view.")
    within: Annotated[FiniteFloat, Field(gt=0)] = Field(2, description="Refuse an estimate that may be further off.")
    check: bool = Field(True, description="Refuse a matrix or points that the frames contradict.")

    @model_validator(mode="after")
    def _check(self) -> "RegistrationEntry":
        given = self.model_fields_set
        if len(given & {"matrix", "points", "resize", "within"}) > 1:
            raise ValueError("give only one of matrix, points, resize and within.")
        if "matrix" in given and [len(row) for row in self.matrix] not in ([3, 3], [3, 3, 3]):
            raise ValueError("a matrix has two or three rows of three numbers. Give point pairs as {points: [...]}.")
        if "points" in given and (len(self.points) < 3 or any(len(pair) != 4 for pair in self.points)):
            raise ValueError("points must be three or more of [x, y, x in the first modality, y in it].")
        return self


class Modality(Schema):
    files: SourcePaths = Field([])
    folder: SourcePaths = Field([], description="Short for the files {split}/<folder>/{name}.")
    channels: Count
    dtype: Dtype | None = Field(None, description="By default, that of the first frame.")
    bands: Annotated[list[Annotated[int, Field(ge=0)]], BeforeValidator(_as_list)] = Field([])
    as_stored: bool = Field(False, description="Ignore the orientation and the no-data value that files declare.")
    optional: bool = Field(False, description="A frame without it is kept, and gets a black image.")
    alone: bool = Field(True, description="Whether the labels fit it well enough to train on it alone.")
    windows: dict[str, PixelBox] = Field({}, description="A file's WxH -> the part of it that shows the frame.")
    registration: Annotated[RegistrationEntry | None, BeforeValidator(_registration_in_short)] = None

    @model_validator(mode="after")
    def _check(self) -> "Modality":
        if bool(self.files) == bool(self.folder):
            raise ValueError("give either folder or files.")
        if self.bands and len(self.bands) != self.channels:
            raise ValueError(f"bands must list one band, from 0, for each of the {self.channels} channel(s).")
        for size, (x1, y1, x2, y2) in self.windows.items():
            sides = re.fullmatch(r"(\d+)x(\d+)", size)
            if not (sides and x1 < x2 <= int(sides[1]) and y1 < y2 <= int(sides[2])):
                raise ValueError("windows must be like {1800x1600: [x1, y1, x2, y2]}, inside the image.")
        return self

    @property
    def patterns(self) -> tuple[str, ...]:
        return tuple(self.files or (f"{{split}}/{folder}/{{name}}" for folder in self.folder))


class Split(Schema):
    folder: SourcePath | None = Field(None, description="What {split} stands for; by default, the split's name.")
    labels: LabelPatterns = Field([], description="By default, the card's.")
    lists: SourcePaths = Field([], alias="list", description="Where a list of its frames may be.")
    only: Words = Field([], description="Globs on a frame's name, of which it must match one.")
    unlisted: Words = Field([], description="Where the source lacks the list: globs on the labelled frames to take.")
    first_id: int | None = Field(None, description="Image ids count up from this, in the order of the list.")
    published: Words = Field([])


class Card(Schema):
    about: Any = None
    classes: Annotated[list[str], Field(min_length=1)]
    spellings: dict[str, Words] = Field({}, description="A class -> the other names that labels give it.")
    ignore: Words = Field([])
    drop: Words = Field([])
    modalities: Annotated[dict[str, Modality], Field(min_length=1)]
    labels: LabelPatterns
    text_labels: str = "yolo"
    background: bool | None = Field(None, description="Whether an image with no label file has no object.")
    check_boxes: bool = Field(True, description="Refuse labels that look like boxes of another convention.")
    splits: dict[str, Annotated[Split, BeforeValidator(lambda entry: entry or {})]] = Field({})
    tags: dict[str, Words] = Field({}, description="A tag -> globs on the frame's name.")
    video: re.Pattern[str] | None = Field(None, description="The part of a frame's name that names its video.")
    run_length: Count = 10
    hold_out: bool = Field(True, description="Take the splits that the source lacks from its training frames.")
    metric: Literal["coco", "voc", "voc07", "miss-rate"] = "coco"
    options: dict[str, str] = Field({}, description="The value that each `$option` has.")
    refuse: dict[str, Words] = Field({}, description="A path -> why a source that has it cannot be used.")
    test_from_val: Count | None = Field(None, description="One in this many validation frames goes to test.")
    resize: Annotated[int, Field(ge=32, le=8192)] | None = None
    mask_colours: dict[str, tuple[Byte, Byte, Byte]] = Field({}, description="Each class -> red, green, blue.")
    skip_with_masks: Words = Field([], description="Frames whose masks are known to be unusable.")
    skip_without_masks: bool = Field(False, description="Leave out frames that have no mask, unless most have none.")
    unlabelled: SourcePath | None = Field(None, description="The folder of a split that has images alone.")

    _path: Path
    _tiling: Tiling | None
    _chosen: list[str]

    @field_validator("classes", mode="before")
    @classmethod
    def _numbered_from_0(cls, classes: Any) -> Any:
        """Ultralytics writes them as {0: person, 1: car}."""
        if isinstance(classes, dict) and classes.keys() == set(range(len(classes))):
            return [classes[number] for number in range(len(classes))]
        return classes

    @field_validator("text_labels")
    @classmethod
    def _known_format(cls, name: str) -> str:
        if name not in annotations.FORMATS:
            raise ValueError(f"must be one of {', '.join(annotations.FORMATS)}.")
        return name

    @field_validator("video")
    @classmethod
    def _in_any_letter_case(cls, video: re.Pattern[str] | None) -> re.Pattern[str] | None:
        return re.compile(video.pattern, re.IGNORECASE) if video else None

    @model_validator(mode="after")
    def _check_classes(self) -> "Card":
        spellings = [name for names in self.spellings.values() for name in names]
        keys = [class_key(name) for name in self.classes + spellings + self.ignore + self.drop]
        if len(set(keys)) < len(keys):
            raise ValueError("classes, spellings, ignore and drop must all be different names.")
        if unknown := self.spellings.keys() - set(self.classes):
            raise ValueError(f"spellings: {min(unknown)!r} is not one of the classes.")
        if self.mask_colours and not self.mask_colours.keys() >= set(self.classes):
            raise ValueError("mask_colours must give every class its [red, green, blue].")
        return self

    @model_validator(mode="after")
    def _check_modalities(self) -> "Card":
        first = next(iter(self.modalities.values()))
        if first.optional or first.windows or first.registration:
            raise ValueError("modalities must start with the one that the labels were drawn on, as it is.")
        for name, modality in self.modalities.items():
            if not re.fullmatch(r"[\w-]+", name):
                raise ValueError(f"modalities: name {name[:80]!r} with letters, digits, _ and - only.")
            if name == MASKS or (name == "rgb" and modality.channels != 3):
                raise ValueError(f"modalities: rename {name}. rgb is for three channels, and {MASKS} for class masks.")
        return self

    @model_validator(mode="after")
    def _complete_splits(self) -> "Card":
        if unknown := self.splits.keys() - {*SPLITS, UNSPLIT}:
            raise ValueError(f"splits: unknown key {min(unknown)!r}. Use {', '.join(SPLITS)} or {UNSPLIT}.")
        images = [pattern for modality in self.modalities.values() for pattern in modality.patterns]
        if not self.splits:
            names = SPLITS if any("{split}" in pattern for pattern in images + self.labels) else [UNSPLIT]
            self.splits = {name: Split.model_validate({}) for name in names}
        for split in self.splits.values():
            split.labels = split.labels or self.labels
        per_frame = [pattern for split in self.splits.values() for pattern in split.labels if fields_of(pattern)]
        for pattern in images + per_frame:
            if not self.fields or set(fields_of(pattern)) != set(self.fields):
                raise ValueError(f"{pattern!r} must name a frame as every pattern does, such as by {{name}}.")
        return self

    @property
    def path(self) -> Path:
        return self._path

    @property
    def name(self) -> str:
        return self._path.stem

    @property
    def tiling(self) -> Tiling | None:
        return self._tiling

    @property
    def chosen_paths(self) -> list[str]:
        """The unusual paths that the user gave as options, which must exist."""
        return self._chosen

    @property
    def fields(self) -> list[str]:
        """A frame's name is the values of these, joined by slashes."""
        return fields_of(next(iter(self.modalities.values())).patterns[0])

    @cached_property
    def category_ids(self) -> dict[str, int]:
        """The `class_key` of each spelling of a class -> its id."""
        return {
            class_key(spelling): category
            for category, name in enumerate(self.classes, 1)
            for spelling in (name, *self.spellings.get(name, ()))
        }


class _Options(Schema, extra="ignore"):
    """A card's options are read first, because its paths depend on them. Each has one usual value, or several."""

    options: dict[str, Annotated[Words, Field(min_length=1)]] = Field({})


def usual_options(content: Any, path: Path) -> dict[str, list[str]]:
    return validated(_Options, content, path).options


def load_card(name: str, options: dict[str, str] | None = None, tiling: Tiling | None = None) -> Card:
    """Read a shipped card by name, or any card by path. `options` and `tiling` override the card's own."""
    path = shipped.find(name, shipped.CARDS)
    return card_from(read_yaml(path), path, options, tiling)


def card_from(content: Any, path: Path, options: dict[str, str] | None = None, tiling: Tiling | None = None) -> Card:
    given = options or {}
    usual = usual_options(content, path)
    defaults = {key: values[0] for key, values in usual.items()}
    if unknown := given.keys() - defaults.keys():
        raise InputError(f"{path}: has no option {min(unknown)!r}. It has: {', '.join(defaults) or 'none'}.")
    chosen = validated(dict[str, SourcePath], given, "--option")
    card = validated(Card, content | {"options": defaults | given}, path, context=defaults | chosen)
    card._path = path
    card._tiling = tiling or (Tiling(card.resize) if card.resize else None)
    card._chosen = [value for key, value in chosen.items() if value not in (LABELLED, *usual[key])]
    return card
