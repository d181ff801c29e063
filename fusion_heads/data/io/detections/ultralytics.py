"""Ultralytics' `predictions.json`, and what the class numbers in it and in a YOLO folder stand for."""

import json
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePath

import numpy as np

from fusion_heads.data.io.class_lists import CLASS_LIST, read_class_list
from fusion_heads.data.io.detections.coco_json import coco_rows
from fusion_heads.data.io.detections.yolo_folder import class_numbers, frame_names, text_folder
from fusion_heads.errors import InputError
from fusion_heads.files import write_text
from fusion_heads.structures.detections import Detections, Origin
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.names import Names, class_key
from fusion_heads.structures.refusals import TRUST


def with_classes(
    detections: Detections, where: Callable[[int], str], class_list: Path | None, has_labels: bool
) -> Detections:
    """Detections fresh from a file, with their classes named, or with the ways in which the join may read them.

    Files of other tools stay as they are.
    """
    origin, names = detections.origin, detections.names or Names({}, {}, whole=False)
    assert origin is not None
    if origin.lines or names.classes:
        if class_list:
            raise InputError(f"{origin.path}: says itself which classes it has. Leave out --classes for it.")
        return detections
    is_folder, has_its_name = origin.path.is_dir(), origin.path.name.endswith("predictions.json")
    if is_folder:
        firsts: tuple[int | None, ...] = (0,)
    elif names.files:  # the releases that write file_name count from 1, except on COCO
        firsts = (1, None)
    elif has_its_name or class_list:
        firsts = (None, 1, 0)
    else:
        return detections

    if is_folder and not class_list:
        class_list = _list_in(text_folder(origin.path))
    if class_list is None:
        if is_folder and not has_labels:
            return replace(detections, labels=detections.labels + 1)
        return replace(detections, origin=replace(origin, first_classes=firsts))
    listed = read_class_list(class_list)
    if not listed:
        raise InputError(f"{class_list}: lists no class. Give a data.yaml with names, or a name on each line.")
    numbers = detections.labels - _first_class(detections, origin, listed, firsts)
    if (unlisted := ~np.isin(numbers, list(listed))).any():
        row = int(unlisted.argmax())
        raise InputError(f"{where(row)}: the class {detections.labels[row]} is not in {class_list}. Check that list.")
    names = replace(names, classes={number + 1: name for number, name in listed.items()})
    return replace(detections, labels=numbers + 1, names=names, origin=replace(origin, class_list=class_list))


def rows_to_keep(detections: Detections, labels: Labels) -> np.ndarray:
    """A detector with a list of its own may know classes that the labels lack. Those boxes are left out.

    If the labels also have a class that the list lacks, the two may be one class under two names, so that is refused.
    """
    origin, names = detections.origin, detections.names
    if origin is None or origin.class_list is None or names is None:
        return np.arange(len(detections))
    labelled = {class_key(name): name for name in labels.real_classes.values()}
    others = [category for category, name in names.classes.items() if class_key(name) not in labelled]
    is_other = np.isin(detections.labels, others)
    if is_other.any():
        example = names.classes[int(detections.labels[is_other.argmax()])]
        unknown = sorted(labelled.keys() - set(map(class_key, names.classes.values())))
        if unknown and not origin.trusted:
            raise InputError(
                f"{origin.class_list}: has {example!r}, which {labels.path} lacks, and lacks {labelled[unknown[0]]!r}. "
                f"Rename each class that the labels call otherwise. Boxes of other classes are left out. {TRUST}"
            )
        message = "warning: %s: %d boxes are left out, of classes that the labels lack, such as %r."
        logging.getLogger(__name__).warning(message, origin.path, is_other.sum(), example)
    return np.flatnonzero(~is_other)


def write(path: Path, detections: Detections, labels: Labels | None) -> None:
    """File stems as image ids, as numbers where they are digits, and classes from 1."""
    numbers, _ = class_numbers(path, detections, labels)
    files = detections.names.files if detections.names else {}
    rows = coco_rows(Detections(detections.image, detections.boxes, detections.scores, numbers + 1))
    frames: dict[int | str, str] = {}
    for row, name in zip(rows, frame_names(path, detections), strict=True):
        file = PurePath(next(iter(files.get(row["image_id"], ())), f"{name}.jpg"))
        image_id = int(file.stem) if file.stem.isdecimal() else file.stem
        if frames.setdefault(image_id, name) != name:
            raise InputError(f"{path}: {frames[image_id]} and {name} would share an id. Leave out --ultralytics.")
        row |= {"image_id": image_id, "file_name": file.name}
    write_text(path, json.dumps(rows) + "\n")


def _list_in(folder: Path) -> Path | None:
    """The list of classes among a folder's predictions or, if it is a run's `labels`, beside it."""
    folders = [folder, folder.parent] if folder.name == "labels" else [folder]
    for own in folders:
        candidates = [path for path in sorted(own.iterdir()) if CLASS_LIST.fullmatch(path.name) and path.is_file()]
        lists = {path: listed for path in candidates if (listed := read_class_list(path))}
        if lists:
            first, *others = lists
            if differing := [path for path in others if lists[path] != lists[first]]:
                raise InputError(f"{first} and {differing[0]} list different classes. Choose one with --classes.")
            return first
    return None


def _first_class(detections: Detections, origin: Origin, listed: dict[int, str], firsts: tuple[int | None, ...]) -> int:
    """The number that the file gives to the first class of its list."""
    counts_from = [first for first in firsts if first is not None]
    fitting = [first for first in counts_from if np.isin(detections.labels - first, list(listed)).all()]
    if len(fitting) > 1 and len(detections) and not origin.trusted:
        raise InputError(
            f"{origin.path}: may count its classes from 0, as older releases of Ultralytics do, or from 1. If it "
            "counts from 1, pass --trust. If from 0, add 1 to each category_id."
        )
    return (fitting or counts_from)[0]
