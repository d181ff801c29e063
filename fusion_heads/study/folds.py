"""Cross-validation over all of a small dataset's frames: its splits pooled, and dealt into folds."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from fusion_heads.data.io.pairing import in_natural_order
from fusion_heads.data.manifest import SPLITS, Manifest, load_manifest
from fusion_heads.errors import InputError
from fusion_heads.files import check_ours, write_text

POOLED = "pooled"  # the name of the split that has every frame


def pooled_manifest(folder: Path) -> Manifest:
    """Every split's frames in the order of their names, so that neighbours in time stay neighbours."""
    splits = [split for split in SPLITS if split == "train" or (folder / f"{split}.json").is_file()]
    manifests = [load_manifest(folder, split) for split in splits]
    first = manifests[0]
    if first.labels_path != first.path:
        raise InputError(f"{first.path}: its frames are cut from scenes, which folds cannot keep whole. Remove folds.")
    if any((other.classes, other.modalities) != (first.classes, first.modalities) for other in manifests):
        raise InputError(f"{folder}: its splits differ in classes or modalities. Run fusion-heads prepare again.")
    uses = Counter(image["name"] for manifest in manifests for image in manifest.images)
    names_repeat = max(uses.values()) > 1
    frames = {}
    for manifest in manifests:
        for image in manifest.images:
            name = f"{manifest.split}/{image['name']}" if names_repeat else image["name"]
            frames[name] = (manifest, image)

    images, new_ids = [], {}
    for number, name in enumerate(in_natural_order(frames), 1):
        manifest, image = frames[name]
        paths = {modality: manifest.file(image, modality) for modality in image["files"]}
        files = {modality: path and str(path) for modality, path in paths.items()}
        images.append({**image, "id": number, "name": name, "files": files})
        new_ids[manifest.split, image["id"]] = number
    annotations: list[dict[str, Any]] = []
    for manifest in manifests:
        for box in manifest.coco["annotations"]:
            annotations.append(
                {**box, "id": len(annotations) + 1, "image_id": new_ids[manifest.split, box["image_id"]]}
            )
    info = {key: value for key, value in first.coco["info"].items() if key != "generated"} | {"split": POOLED}
    coco: Any = {"info": info, "categories": first.coco["categories"], "images": images, "annotations": annotations}
    return Manifest(folder / f"{POOLED}.json", coco)


def write_pooled(manifest: Manifest) -> None:
    check_ours(manifest.path, "fusion-heads-manifest")
    write_text(manifest.path, json.dumps(manifest.coco))


def fold_indices(manifest: Manifest, fold: int, folds: int) -> tuple[list[int], list[int]]:
    """The positions of the frames to train on, and of those held out. A fold is a run of whole videos or frames."""
    videos = [("video", image["video_id"]) if "video_id" in image else image["id"] for image in manifest.images]
    numbers = {video: number for number, video in enumerate(dict.fromkeys(videos))}
    if len(numbers) < folds:
        raise InputError(f"{manifest.path.parent}: has {len(numbers)} videos or frames, too few for {folds} folds.")
    held_out = [numbers[video] * folds // len(numbers) == fold for video in videos]
    positions = range(len(videos))
    return [index for index in positions if not held_out[index]], [index for index in positions if held_out[index]]
