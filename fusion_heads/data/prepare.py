"""From a dataset as distributed to its manifests. Nothing is written until every file has been checked."""

import json
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fusion_heads.data.boxes import to_xywh
from fusion_heads.data.card import Card
from fusion_heads.data.folders import Frame, child, find_frames
from fusion_heads.data.images import read_image
from fusion_heads.data.manifest import SPLITS, VERSION, load_manifest
from fusion_heads.data.yolo import check_class_list, read_yolo
from fusion_heads.errors import InputError
from fusion_heads.files import digest, file_digest, format_header, replacing

# Neighbouring frames share a scene, so validation takes whole runs of them: one run of ten in every six.
RUN_LENGTH = 10
RUNS_PER_HELD_OUT = 6


def prepare(card: Card, source: Path, out: Path, say: Callable[[str], None] = print) -> None:
    """Write `out/<split>.json` for each split of `source`. The images stay where they are."""
    source = source.resolve()
    if not source.is_dir():
        raise InputError(f"{source}: no such folder. Give the folder that holds train, val and test.")
    if class_list := child(source, "classes.txt"):
        check_class_list(class_list, card.classes)
    frames = {split: find_frames(card, folder) for split in SPLITS if (folder := child(source, split))}
    if not frames:
        raise InputError(f"{source}: has no train, val or test folder. Give the folder that holds them.")
    if "val" not in frames and len(frames.get("train", [])) >= RUN_LENGTH * RUNS_PER_HELD_OUT:
        frames["train"], frames["val"] = _hold_out(frames["train"])
        say(f"No val folder: holding out {len(frames['val'])} training frames, in runs of {RUN_LENGTH}.")

    fresh = {split: _describe_split(card, source, frames[split]) for split in SPLITS if split in frames}
    absent = [split for split in SPLITS if split not in fresh]
    kept = {split: load_manifest(out, split).coco for split in absent if (out / f"{split}.json").exists()}
    _refuse_overlap(fresh | kept, out)
    with ExitStack() as stack:
        for split, coco in fresh.items():
            stack.enter_context(replacing(out / f"{split}.json")).write_text(json.dumps(coco), encoding="utf-8")

    for split, coco in fresh.items():
        counts = Counter(annotation["category_id"] for annotation in coco["annotations"])
        objects = ", ".join(f"{counts[index]} {name}" for index, name in enumerate(card.classes, 1))
        say(f"{out / split}.json: {len(coco['images'])} frames; {objects}")
    for split in absent:
        say(f"The source has no {split} split" + (f"; the earlier {split}.json stays." if split in kept else "."))


def _hold_out(frames: list[Frame]) -> tuple[list[Frame], list[Frame]]:
    train: list[Frame] = []
    val: list[Frame] = []
    for index, frame in enumerate(frames):
        (val if index // RUN_LENGTH % RUNS_PER_HELD_OUT == RUNS_PER_HELD_OUT // 2 else train).append(frame)
    return train, val


def _describe_split(card: Card, source: Path, frames: list[Frame]) -> dict[str, Any]:
    with ThreadPoolExecutor() as pool:
        described = list(pool.map(lambda frame: _describe_frame(card, source, frame), frames))
    images = [{"id": index, **image} for index, image in enumerate(described, 1)]
    annotations: list[dict[str, Any]] = []
    for frame, image in zip(frames, images, strict=True):
        boxes, labels = read_yolo(frame.labels, card.classes, image["height"], image["width"])
        for (x, y, w, h), label in zip(to_xywh(boxes).tolist(), labels.tolist(), strict=True):
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image["id"],
                    "category_id": label + 1,
                    "bbox": [round(value, 3) for value in (x, y, w, h)],
                    "area": round(w * h, 3),
                    "iscrowd": 0,
                }
            )
    modalities = {key: {"channels": m.channels, "dtype": m.dtype} for key, m in card.modalities.items()}
    info = {"dataset": card.name, "root": str(source), "modalities": modalities}
    return {
        "info": format_header("manifest", VERSION) | info,
        "categories": [{"id": index, "name": name} for index, name in enumerate(card.classes, 1)],
        "images": images,
        "annotations": annotations,
    }


def _describe_frame(card: Card, source: Path, frame: Frame) -> dict[str, Any]:
    size = None
    for key, modality in card.modalities.items():
        height, width, _ = read_image(frame.files[key], modality.channels, modality.dtype, size).shape
        size = (height, width)
    files = {key: path.relative_to(source).as_posix() for key, path in frame.files.items()}
    return {
        "name": frame.name,
        "file_name": next(iter(files.values())),
        "height": height,
        "width": width,
        "files": files,
        "bytes": {key: path.stat().st_size for key, path in frame.files.items()},
        "digest": digest([file_digest(path) for path in frame.files.values()]),
        "tags": [tag for tag, glob in card.tags.items() if fnmatchcase(frame.name.casefold(), glob.casefold())],
    }


def _refuse_overlap(manifests: dict[str, dict[str, Any]], out: Path) -> None:
    owners: dict[str, tuple[str, Path]] = {}
    for split, coco in manifests.items():
        for image in coco["images"]:
            file = Path(coco["info"]["root"], image["file_name"])
            owner, twin = owners.setdefault(image["digest"], (split, file))
            if owner != split:
                raise InputError(
                    f"{file} ({split}) is the same frame as {twin} ({owner}). Splits must not overlap: remove one "
                    f"copy, or delete {out / split}.json if it is left from another source."
                )
