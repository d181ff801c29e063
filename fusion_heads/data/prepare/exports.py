"""Filling in a card from its source: the layout, splits and classes of an export, and each modality's channels."""

from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from fusion_heads import shipped
from fusion_heads.data.io import annotations
from fusion_heads.data.io.annotations.coco import read_labels
from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import SUFFIXES, read_image
from fusion_heads.data.io.patterns import FIELD, find
from fusion_heads.data.manifest import SPLITS
from fusion_heads.data.prepare.card import UNSPLIT, Card, card_from, usual_options
from fusion_heads.data.prepare.class_lists import class_lists
from fusion_heads.data.prepare.discovery import Say
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError
from fusion_heads.files import read_text
from fusion_heads.structures.names import class_key
from fusion_heads.yaml_files import read_yaml

_LABEL_SUFFIXES = (*annotations.suffixes(), ".json")
_GREY_SAMPLE = 8  # frames that must all be grey for three stored channels to count as one


class Layout(NamedTuple):
    images: str
    labels: str
    splits: dict[str, dict[str, str]] | None = None  # by default train, val and test, in folders of those names


_USUAL_LAYOUTS = (
    Layout("{split}/images/{name}", "{split}/labels/{name}"),  # Roboflow's YOLO
    Layout("images/{split}/{name}", "labels/{split}/{name}"),  # Ultralytics
    Layout("images/{name}", "labels/{name}"),  # Label Studio
    Layout("{split}/{name}", "{split}/_annotations.coco.json"),  # Roboflow's COCO
    Layout("images/{split}/{name}", "annotations/instances_{split}.json"),  # CVAT's COCO
    Layout("{split}/{name}", "annotations/instances_{split}.json"),
)


def load_card_for(
    name: str, source: Path, options: dict[str, str] | None = None, tiling: Tiling | None = None, say: Say = print
) -> Card:
    """As `load_card`, for a card that may leave out what `source` itself tells."""
    path = shipped.find(name, shipped.CARDS)
    content = read_yaml(path)
    if not source.is_dir():
        raise InputError(f"{source}: no such folder. Give the folder that holds the dataset.")
    entries = content.get("modalities") if isinstance(content, dict) else None
    if not isinstance(entries, dict) or not entries:
        return card_from(content, path, options, tiling)  # which says what is wrong
    content["modalities"] = {
        key: dict(own or {}) if isinstance(own, dict | None) else {"files": own} for key, own in entries.items()
    }

    def draft(content: dict[str, Any]) -> Card:
        """The card with stand-ins for what it leaves out, so that its patterns are checked and can be used."""
        modalities = {
            key: {"channels": _stated_channels(key, own) or 1} | own for key, own in content["modalities"].items()
        }
        known = {key: value for key, value in content.items() if key not in ("spellings", "mask_colours")}
        return card_from({"classes": ["?"]} | known | {"modalities": modalities}, path, options, tiling)

    if "labels" not in content:
        layout = _layout(path, source)
        content = _with_layout(path, content, layout, source)
        say(f"Found images at {layout.images} and labels at {layout.labels}.")
    if "classes" not in content:
        origin, content["classes"] = _classes(draft(content), source)
        say(f"Classes, from {origin}: {', '.join(content['classes'])}.")
    for key, own in content["modalities"].items():
        if "channels" not in own:
            own["channels"] = _stated_channels(key, own) or _channels(draft(content), key, source, say)
    return card_from(content, path, _options_that_fit(content, path, options or {}, source, say), tiling)


def _options_that_fit(content: Any, path: Path, given: dict[str, str], source: Path, say: Say) -> dict[str, str]:
    """An option with several usual values takes the first that leads to some of the source's labels."""
    options = dict(given)

    def label_patterns(key: str, value: str) -> set[tuple[str, str]]:
        return _label_patterns(card_from(content, path, options | {key: value}))

    for key, values in usual_options(content, path).items():
        if len(values) == 1 or options.get(key, values[0]) not in values:
            continue
        regardless = label_patterns(key, "unused")
        fitting = [
            value
            for value in values
            if any(any(find(source, own, _LABEL_SUFFIXES)) for _, own in label_patterns(key, value) - regardless)
        ]
        if key in given and given[key] not in fitting:
            others = f"Use {' or '.join(fitting)}." if fitting else "See datasets/README.md."
            raise InputError(f"--option {key}={given[key]}: {source} has no such labels. {others}")
        if fitting and key not in given:
            options[key] = fitting[0]
            if fitting != values[:1]:
                others = f" The source also has {', '.join(fitting[1:])}." if fitting[1:] else ""
                say(f"Using --option {key}={fitting[0]}.{others}")
    return options


def _label_patterns(card: Card) -> set[tuple[str, str]]:
    """Each split's name with each of its patterns."""
    return {
        (name, pattern.replace("{split}", split.folder or "{split}"))
        for name, split in card.splits.items()
        for pattern in split.labels
    }


def _matches(source: Path, patterns: Any, suffixes: tuple[str, ...] = SUFFIXES) -> set[str]:
    """Here `{split}` stands for any folder."""
    return {path for pattern in patterns for path, _ in find(source, pattern, suffixes)}


def _layout(card: Path, source: Path) -> Layout:
    for path, _ in class_lists(source, [Path()]):
        if path.suffix.lower() in (".yaml", ".yml") and (layout := _layout_of_yaml(path, source)):
            return layout
    for layout in _USUAL_LAYOUTS:
        if any(find(source, layout.images, SUFFIXES)) and any(find(source, layout.labels, _LABEL_SUFFIXES)):
            return layout
    raise InputError(
        f"{card}: add the missing key 'labels', such as labels: \"labels/{{name}}\". It may be left out only for a "
        f"YOLO or COCO export, and {source} is laid out as none of those in docs/own-sensors.md."
    )


def _layout_of_yaml(path: Path, source: Path) -> Layout | None:
    """Ultralytics' `train`, `val` and `test` are each a folder of images, or a list of their paths."""
    content = read_yaml(path)
    folders: dict[str, tuple[str, ...]] = {}
    splits: dict[str, dict[str, str]] = {}
    places = set()
    for split in SPLITS:
        entry = content.get(split) or (content.get("validation") if split == "val" else None)
        if isinstance(entry, list) and len(entry) > 1:
            raise InputError(f"{path}: {split} has several folders. Give the card its own files and labels patterns.")
        given = entry[0] if isinstance(entry, list) else entry
        place = _below(source, f"{content.get('path') or '.'}/{given}") if given else None
        if place is None or place in places:  # Roboflow lists splits that it did not export, and val may be train
            continue
        places.add(place)
        splits[split] = {}
        if (source / place).is_file():
            splits[split]["list"] = place
            place = _folder_of_list(source / place, source)
        elif (source / place / "images").is_dir():
            place += "/images"
        folders[split] = PurePosixPath(place).parts
    if not folders:
        return None
    if list(splits.values()) == [{}]:  # a lone folder is dealt out
        folders, splits = {UNSPLIT: folders.popitem()[1]}, {UNSPLIT: {}}
    every = list(folders.values())
    if set(every) == {("images",)}:
        return Layout("images/{name}", "labels/{name}", splits)

    # `{split}` stands for the part in which the folders differ or, in a lone folder, for all but `images`.
    shortest = min(map(len, every))
    start = min(_shared_parts(every), shortest - 1)
    end = min(_shared_parts([parts[::-1] for parts in every]), shortest - start - 1)
    for split, parts in folders.items():
        splits[split]["folder"] = "/".join(parts[start : len(parts) - end])
    folder = "/".join([*every[0][:start], "{split}", *every[0][len(every[0]) - end :]])
    labels = f"{_label_folder(folder)}/{{name}}"
    for split, parts in folders.items():
        own = f"{_label_folder('/'.join(parts))}/{{name}}"
        if own != labels.replace("{split}", splits[split]["folder"]):
            splits[split]["labels"] = own
    return Layout(f"{folder}/{{name}}", labels, splits)


def _shared_parts(paths: list[tuple[str, ...]]) -> int:
    """How many folders the paths start with in common."""
    if len(set(paths)) == 1:
        return paths[0].index("images") + 1 if "images" in paths[0][:-1] else 0
    return next((i for i, parts in enumerate(zip(*paths, strict=False)) if len(set(parts)) > 1), min(map(len, paths)))


def _below(source: Path, path: str) -> str | None:
    """The longest end of `path` that `source` has. Exports give paths on another machine, or from another folder."""
    parts = [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    endings = ("/".join(parts[start:]) for start in range(len(parts)))
    return next((ending for ending in endings if (source / ending).exists()), None)


def _folder_of_list(path: Path, source: Path) -> str:
    listed = {line.strip().replace("\\", "/").rpartition("/")[0] for line in read_text(path).splitlines()} - {""}
    folders = {_below(source, f"{path.parent.relative_to(source)}/{folder}") for folder in listed}
    if len(folders) != 1 or None in folders:
        raise InputError(f"{path}: its images are not in one folder of {source}. Give the card its own patterns.")
    return str(folders.pop())


def _label_folder(images: str) -> str:
    """Ultralytics puts `labels` for the last folder called `images`, and otherwise looks beside the images."""
    above, found, below = f"/{images}/".rpartition("/images/")
    return f"{above}/labels/{below}".strip("/") if found else images


def _with_layout(card: Path, content: dict[str, Any], layout: Layout, source: Path) -> dict[str, Any]:
    """The export's images are those of the modality that has no files of its own, and otherwise a new one, rgb."""
    modalities = content["modalities"]
    placed = {name: own for name, own in modalities.items() if "files" in own or "folder" in own}
    labelled = {name: own | {"files": layout.images} for name, own in modalities.items() if name not in placed}
    if not labelled and not _is_the_export(next(iter(placed.values())), layout, source):
        if "rgb" in placed:
            raise InputError(
                f"{card}: the labelled images at {layout.images} need a name, because rgb has other files. Add a "
                "modality with no files, such as `thermal: {}`, or give the card its own labels pattern."
            )
        labelled = {"rgb": {"files": layout.images}}
    splits = {"splits": layout.splits} if layout.splits else {}
    return splits | content | {"labels": layout.labels, "modalities": labelled | placed}


def _is_the_export(modality: dict[str, Any], layout: Layout, source: Path) -> bool:
    given = modality.get("files") or f"{{split}}/{modality.get('folder')}/{{name}}"
    patterns = map(str, given if isinstance(given, list) else [given])
    exported = _matches(source, [layout.images])
    return bool(exported) and exported <= _matches(source, patterns)


def _classes(card: Card, source: Path) -> tuple[Path, list[str]]:
    """The classes, and the file that gives them. Other lists are held to them later, as to a card's."""
    files = sorted(_matches(source, {pattern for _, pattern in _label_patterns(card)}, _LABEL_SUFFIXES))
    if coco := [source / file for file in files if file.lower().endswith(".json")]:
        names = {class_key(name): "" for name in card.ignore + card.drop}
        for labels in map(read_labels, coco):
            for category, name in labels.classes.items():
                if category != labels.placeholder:
                    names.setdefault(class_key(name), name)
        return coco[0], [name for name in names.values() if name]
    lists = list(class_lists(source, {Path(), *(Path(file).parent for file in files)}))
    for path, listed in sorted(lists, key=lambda entry: entry[0].suffix.lower() not in (".yaml", ".yml")):
        if listed.keys() != set(range(len(listed))):
            raise InputError(f"{path}: its classes are not numbered from 0 without a gap. Give the card its classes.")
        return path, [listed[number] for number in range(len(listed))]
    raise InputError(
        f"{card.path}: add the missing key 'classes', such as classes: [person, car]. {source} has no data.yaml, "
        "classes.txt or COCO file that names them."
    )


def _stated_channels(name: str, modality: dict[str, Any]) -> int | None:
    if bands := modality.get("bands"):
        return len(bands) if isinstance(bands, list) else 1
    if "bands" in modality:  # the lone band 0
        return 1
    return 3 if name == "rgb" else None


def _channels(card: Card, name: str, source: Path, say: Say) -> int:
    patterns = card.modalities[name].patterns
    files = _matches(source, patterns)
    for other in card.modalities.values():  # `a_ir.png` fits `{name}` too, but belongs to the closer `{name}_ir`
        if len(FIELD.sub("", other.patterns[0])) > len(FIELD.sub("", patterns[0])):
            files -= _matches(source, other.patterns)
    if not files:
        raise InputError(f"{source}: no {name} image matches {patterns[0]} ({', '.join(SUFFIXES)}). Check the card.")
    sample = [source / file for file in sorted(files)[:: max(1, len(files) // _GREY_SAMPLE)]]
    header = read_header(sample[0])
    channels = header.channels - 1 if header.alpha and header.container != "tiff" else header.channels
    if channels == 3:
        with suppress(InputError):  # as it is for a picture with colour in it
            for path in sample:
                read_image(path, 1, header.dtype)
            channels = 1
    say(f"{name} has {channels} channel(s) of {header.dtype}.")
    return channels
