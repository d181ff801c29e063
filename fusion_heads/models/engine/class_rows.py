"""Carrying what a pretrained detector knows of each class over to the class of the same name."""

import re
from collections.abc import Sequence
from typing import Any

from mmdet.evaluation import get_classes
from mmengine.logging import print_log
from torch import Tensor

from fusion_heads.models.backbones.streams import State
from fusion_heads.structures.names import class_key

# Layers with a row for each class, at each anchor, and perhaps one for the background after the classes.
_BY_CLASS = re.compile(r"(?!rpn_head\.).*(_cls|cls_branches|label_embedding)(\.\d+)?\.(weight|bias)")
# An R-CNN's box layer has four rows for each class, unless all classes share them.
_BOXES_BY_CLASS = re.compile(r"roi_head\..*fc_reg\.(weight|bias)")
_IN_COCO = {"people": "person", "pedestrian": "person", "bike": "bicycle", "motorbike": "motorcycle"}


def saved_classes(checkpoint: dict[str, Any]) -> Sequence[str] | None:
    """The class names in a checkpoint. MMDetection has kept them in three places over the years."""
    meta = checkpoint.get("meta", {})
    dataset = meta.get("dataset_meta", {})
    return dataset.get("classes") or dataset.get("CLASSES") or meta.get("CLASSES")


def rows_by_name(saved: State, saved_names: Sequence[str] | None, own: State, names: Sequence[str]) -> State:
    """The class layers of the state `own`, with the rows of `saved` for each class that both have.

    Weights that name no classes are taken for COCO's if they have its 80, as MMDetection takes them.
    """
    if saved_names is None:
        saved_names = get_classes("coco")
        if len(names) == len(saved_names):
            return {}
    keys = [class_key(name) for name in saved_names]
    sources = {}  # own class -> saved class
    for label, key in enumerate(map(class_key, names)):
        if known := [name for name in (key, _IN_COCO.get(key)) if name in keys]:
            sources[label] = keys.index(known[0])

    counts = (len(saved_names), len(names))
    carried = {}
    for key in own.keys() & saved.keys():
        if saved[key].shape[1:] != own[key].shape[1:]:
            continue
        if _BY_CLASS.fullmatch(key) and (anchors := _anchors(len(saved[key]), len(own[key]), *counts)):
            carried[key] = _carried(saved[key], own[key], sources, (anchors, -1, 1), len(names))
        elif _BOXES_BY_CLASS.fullmatch(key) and (len(saved[key]), len(own[key])) == (4 * counts[0], 4 * counts[1]):
            carried[key] = _carried(saved[key], own[key], sources, (1, -1, 4), len(names))
    if carried and list(saved_names) != list(names):
        fates = [
            f"{name} from {saved_names[sources[label]]}" if label in sources else f"{name} anew"
            for label, name in enumerate(names)
        ]
        print_log(f"The classes start by name: {', '.join(fates)}.", "current")
    return carried


def _anchors(saved_rows: int, own_rows: int, saved_count: int, own_count: int) -> int | None:
    """How many times two layers repeat their classes, or None if their rows are not those of the classes."""
    if (saved_rows, own_rows) == (saved_count + 1, own_count + 1):
        return 1
    anchors = own_rows // own_count
    return anchors if (saved_rows, own_rows) == (anchors * saved_count, anchors * own_count) else None


def _carried(saved: Tensor, own: Tensor, sources: dict[int, int], shape: tuple[int, int, int], count: int) -> Tensor:
    saved_rows = saved.to(own).unflatten(0, shape)  # [anchors, classes, rows of a class, ...]
    rows = own.clone().unflatten(0, shape)
    rows[:, list(sources)] = saved_rows[:, list(sources.values())]
    if rows.shape[1] > count:
        rows[:, -1] = saved_rows[:, -1]  # the background
    return rows.flatten(0, 2)
