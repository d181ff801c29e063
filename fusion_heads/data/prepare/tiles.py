"""Writing the frames that a model sees: each scene resized whole or cut into tiles, and its masks packed."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tqdm import tqdm

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import read_image
from fusion_heads.data.layers import planes_for
from fusion_heads.data.manifest import MASKS, VERSION, Manifest
from fusion_heads.data.manifest_schema import Annotation, Image, ImageId, PixelFormat
from fusion_heads.data.prepare.masks import MaskFiles
from fusion_heads.data.tiling import Tiling, Window
from fusion_heads.errors import InputError
from fusion_heads.files import format_header
from fusion_heads.structures.boxes import area, from_xywh, to_xywh

VISIBLE = 0.7  # an object with less of its area in a tile is an ignore region there


def add_masks(frames: Manifest, masks: dict[str, MaskFiles], folder: Path) -> Manifest:
    """The manifest with masks, whose files go into `folder`. `masks` gives those of each frame, by name."""
    images = []
    for number, frame in enumerate(_progress(frames, "Packing the masks of"), 1):
        image = frame.copy()
        image["files"], image["bytes"] = dict(frame["files"]), dict(frame["bytes"])
        packed = masks[frame["name"]].read(frame["name"], (frame["height"], frame["width"]))
        _write(image, MASKS, packed, folder, number)
        images.append(image)
    result = _with_generated(frames, folder, masks)
    result.coco["images"] = images
    return result


def cut_scenes(scenes: Manifest, tiling: Tiling, masks: dict[str, MaskFiles], folder: Path) -> Manifest:
    """The manifest of the frames, whose files go into `folder`. Every modality is cut at the same places.

    `masks` gives those of each scene, by name, or is empty.
    """
    for pixel_format in scenes.modalities.values():
        if pixel_format["channels"] not in (1, 3) or pixel_format["dtype"] not in ("uint8", "uint16"):
            raise InputError("Frames are cut to PNG, so every modality needs one or three channels of 8 or 16 bits.")
    labels: dict[ImageId, list[Annotation]] = defaultdict(list)
    for annotation in scenes.coco["annotations"]:
        labels[annotation["image_id"]].append(annotation)
    images: list[Image] = []
    annotations: list[Annotation] = []
    dropped = list(scenes.coco["info"]["dropped"])
    for scene in _progress(scenes, "Cutting"):
        frames = _cut_scene(scenes, scene, tiling, masks.get(scene["name"]), folder, first_id=len(images) + 1)
        images += frames
        lost = {label["id"]: label for label in labels[scene["id"]] if not label["iscrowd"]}
        for frame in frames:
            for annotation in _in_frame(labels[scene["id"]], frame):
                if not annotation["iscrowd"]:
                    lost.pop(annotation["id"], None)
                annotation["id"] = len(annotations) + 1
                annotations.append(annotation)
        dropped += [
            f"{scene['name']}: no tile holds {VISIBLE:.0%} of the {scenes.classes[label['category_id'] - 1]} at "
            f"{label['bbox']}, so training ignores it; scoring still counts it"
            for label in lost.values()
        ]
    result = _with_generated(scenes, folder, masks)
    result.coco["images"], result.coco["annotations"] = images, annotations
    info = result.coco["info"]
    info["dropped"] = dropped
    info["scenes"] = {"labels": f"{scenes.split}.scenes.json", "tiled": tiling.overlap is not None}
    info["tiling"] = {"size": tiling.size, "overlap": tiling.overlap}
    return result


def scene_labels(scenes: Manifest) -> dict[str, Any]:
    """COCO labels of the whole scenes. Their ids are their names, so that they cannot be mixed up with the tiles'."""
    names = {image["id"]: image["name"] for image in scenes.images}
    kept = ("name", "file_name", "files", "height", "width", "tags", "video_id")
    return {
        "info": format_header("scenes", VERSION) | {"split": scenes.split},
        "categories": scenes.coco["categories"],
        "images": [
            {"id": image["name"]} | {key: value for key, value in image.items() if key in kept}
            for image in scenes.images
        ],
        "annotations": [{**row, "image_id": names[row["image_id"]]} for row in scenes.coco["annotations"]],
    }


def _progress(manifest: Manifest, doing: str) -> Iterator[Image]:
    yield from tqdm(manifest.images, f"{doing} {manifest.split}", unit=" images", delay=1, leave=False, disable=None)


def _with_generated(manifest: Manifest, folder: Path, masks: dict[str, MaskFiles]) -> Manifest:
    """A shallow copy, whose info names the folder of generated files."""
    coco = manifest.coco.copy()
    coco["info"] = coco["info"].copy()
    coco["info"]["generated"] = folder.name
    if masks:
        layers = next(iter(masks.values())).layers
        packed: PixelFormat = {"channels": planes_for(len(layers)), "dtype": "uint16"}
        coco["info"]["modalities"] = {**coco["info"]["modalities"], MASKS: packed}
        if others := layers[len(manifest.classes) :]:
            coco["info"]["other_layers"] = others
    return Manifest(manifest.path, coco)


def _cut_scene(
    scenes: Manifest, scene: Image, tiling: Tiling, masks: MaskFiles | None, folder: Path, first_id: int
) -> list[Image]:
    windows = tiling.windows(scene["height"], scene["width"])
    frames = [
        Image(
            id=image_id,
            name=f"{scene['name']}_{window.box[0]}_{window.box[1]}",
            file_name="",
            height=window.size[1],
            width=window.size[0],
            files={},
            bytes={},
            tags=scene["tags"],
            scene=scene["name"],
            part=list(window.box),
        )
        for image_id, window in enumerate(windows, first_id)
    ]

    def write_all(modality: str, pixels: np.ndarray) -> None:
        for number, (frame, window) in enumerate(zip(frames, windows, strict=True), first_id):
            part = window.crop(pixels, nearest=modality == MASKS)
            if modality in scenes.modalities and part.shape[2] < scenes.modalities[modality]["channels"]:
                part = part.repeat(3, axis=2)
            _write(frame, modality, part, folder, number)

    for modality in scenes.modalities:  # one at a time, because a scene can take gigabytes
        write_all(modality, _read_scene(scenes, scene, modality))
    if masks:
        write_all(MASKS, masks.read(scene["name"], (scene["height"], scene["width"])))
    return frames


def _read_scene(scenes: Manifest, scene: Image, modality: str) -> np.ndarray:
    """A grey scene among colour ones keeps its one channel until it is cut, which takes a third of the memory."""
    source = scenes.source(scene, modality)
    if source["path"] and "bands" not in source and read_header(source["path"]).channels == 1:
        source["channels"] = 1
    return read_image(**source)


def _write(frame: Image, modality: str, pixels: np.ndarray, folder: Path, number: int) -> None:
    path = folder / f"{number:06d}_{modality}.png"
    folder.mkdir(parents=True, exist_ok=True)
    if pixels.shape[2] in (1, 3):
        cv2.imencode(".png", pixels)[1].tofile(path)
    else:  # the planes of many masks
        path = path.with_suffix(".tif")
        tifffile.imwrite(path, pixels, photometric="minisblack", planarconfig="contig", compression="zlib")
    name = f"{folder.name}/{path.name}"
    frame["files"][modality] = name
    frame["bytes"][modality] = path.stat().st_size
    frame["file_name"] = frame["file_name"] or name


def _in_frame(labels: list[Annotation], frame: Image) -> Iterator[Annotation]:
    """A copy of each of the scene's labels that the frame shows, in the frame's pixels."""
    window = Window.of_frame(frame)
    boxes = from_xywh(np.array([label["bbox"] for label in labels]).reshape(-1, 4))
    visible = boxes.clip(np.tile(window.box[:2], 2), np.tile(window.box[2:], 2))
    is_cut_short = area(visible) < VISIBLE * area(boxes)
    sized = to_xywh(window.to_frame(visible)).round(3)
    for index in np.flatnonzero(area(visible) > 0):
        annotation = labels[index].copy()
        x, y, w, h = sized[index].tolist()
        annotation["image_id"] = frame["id"]
        annotation["bbox"] = [x, y, w, h]
        annotation["area"] = round(w * h, 3)
        if "segmentation" in annotation:
            polygons = (np.reshape(polygon, (-1, 2)) - window.box[:2] for polygon in annotation["segmentation"])
            annotation["segmentation"] = [(points * window.scale[:2]).round(3).ravel().tolist() for points in polygons]
        if is_cut_short[index]:
            annotation["iscrowd"] = 1
        yield annotation
