"""Turning large scenes into the frames that a model sees: each one resized whole, or cut into tiles."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.manifest import MASKS, Manifest
from fusion_heads.data.prepare.masks import Masks
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError

Entry = dict[str, Any]
VISIBLE = 0.7  # an object with less of its area in a tile is an ignore region there


Cut = Tiling


def cut_scenes(scenes: Manifest, cut: Cut | None, masks: dict[str, Masks], folder: Path) -> Manifest:
    """The manifest of the frames, whose new files go into `folder`. With no `cut`, only masks are added.

    `masks` gives each scene's, by name, or is empty. Every modality is cut at the same places.
    """
    if cut and any(
        m["channels"] not in (1, 3) or m["dtype"] not in ("uint8", "uint16") for m in scenes.modalities.values()
    ):
        raise InputError("Frames are cut to PNG, so every modality needs one or three channels of 8 or 16 bits.")
    labels = defaultdict(list)
    for annotation in scenes.coco["annotations"]:
        labels[annotation["image_id"]].append(annotation)
    images: list[Entry] = []
    annotations: list[Entry] = []
    dropped = list(scenes.coco["info"]["dropped"])
    for scene in tqdm(
        scenes.images, f"Cutting {scenes.path.stem}", unit=" scenes", delay=1, mininterval=1, leave=False
    ):
        frames = _frames(scene, cut)
        for name in [*(scenes.modalities if cut else ()), *([MASKS] if masks else ())]:
            size = (scene["height"], scene["width"])
            pixels = masks[scene["name"]].read(scene["name"], size) if name == MASKS else scenes.read(scene, name)
            for number, frame in enumerate(frames, len(images) + 1):
                _write(frame, name, pixels, folder / f"{number:06d}_{name}")
            del pixels  # before the next modality is decoded
        counted = set()
        for frame in frames:
            images.append(frame | {"id": len(images) + 1, "file_name": next(iter(frame["files"].values()))})
            for index, own in _in_frame(labels[scene["id"]], frame) if cut else enumerate(labels[scene["id"]]):
                annotations.append(own | {"id": len(annotations) + 1, "image_id": len(images)})
                counted |= set() if own["iscrowd"] else {index}
        dropped += [
            f"{scene['name']}: no tile holds {VISIBLE:.0%} of the {scenes.classes[label['category_id'] - 1]} at "
            f"{label['bbox']}, so training ignores it; scoring still counts it"
            for index, label in enumerate(labels[scene["id"]])
            if not label["iscrowd"] and index not in counted
        ]
    info = scenes.coco["info"] | {"dropped": dropped, "generated": folder.name}
    if masks:
        info["modalities"] = scenes.modalities | {MASKS: {"channels": 1, "dtype": "uint16"}}
    if cut:
        info["scenes"] = {"labels": f"{scenes.path.stem}.scenes.json", "tiled": cut.overlap is not None}
        info["tiling"] = {"size": cut.size, "overlap": cut.overlap}
    return Manifest(scenes.path, scenes.coco | {"info": info, "images": images, "annotations": annotations})


def scene_labels(scenes: Manifest) -> dict[str, Any]:
    """COCO labels of the whole scenes. Their ids are their names, so that they cannot be mixed up with the tiles'."""
    names = {image["id"]: image["name"] for image in scenes.images}
    images = [
        {"id": i["name"], **{key: i[key] for key in ("file_name", "height", "width", "tags")}} for i in scenes.images
    ]
    annotations = [row | {"image_id": names[row["image_id"]]} for row in scenes.coco["annotations"]]
    return {"categories": scenes.coco["categories"], "images": images, "annotations": annotations}


def _frames(scene: Entry, cut: Cut | None) -> list[Entry]:
    if cut is None:
        return [scene | {"files": dict(scene["files"]), "bytes": dict(scene["bytes"])}]
    return [
        {"name": f"{scene['name']}_{part[0]}_{part[1]}", "scene": scene["name"], "part": part, "width": w, "height": h}
        | {"tags": scene["tags"], "files": {}, "bytes": {}}
        for part, (w, h) in ((list(one.box), one.size) for one in cut.windows(scene["height"], scene["width"]))
    ]


def _write(frame: Entry, name: str, pixels: np.ndarray, stem: Path) -> None:
    x1, y1, x2, y2 = frame.get("part", (0, 0, None, None))
    part, size = pixels[y1:y2, x1:x2], (frame["width"], frame["height"])
    if part.shape[1::-1] != size:
        part = cv2.resize(part, size, interpolation=cv2.INTER_NEAREST_EXACT if name == MASKS else cv2.INTER_AREA)
    path = stem.with_suffix(".png")
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(".png", part)[1].tofile(path)
    frame["files"][name], frame["bytes"][name] = str(path), path.stat().st_size


def _in_frame(labels: list[Entry], frame: Entry) -> Iterator[tuple[int, Entry]]:
    part, sized = np.array(frame["part"]), np.array([label["bbox"] for label in labels]).reshape(-1, 4)
    corners = np.maximum(sized[:, :2], part[:2])
    sides = np.minimum(sized[:, :2] + sized[:, 2:], part[2:]) - corners
    scale = np.array([frame["width"], frame["height"]]) / (part[2:] - part[:2])
    for index in np.flatnonzero((sides > 0).all(axis=1)).tolist():
        box = np.concatenate([(corners[index] - part[:2]) * scale, sides[index] * scale]).round(3).tolist()
        ignored = labels[index]["iscrowd"] or sides[index].prod() < VISIBLE * sized[index, 2:].prod()
        yield index, labels[index] | {"bbox": box, "area": round(box[2] * box[3], 3), "iscrowd": int(ignored)}
