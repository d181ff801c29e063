"""Generated scenes in the layouts that public datasets are distributed in, for trying things without them."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.synthetic.scenes import HEIGHT, WIDTH, scene
from fusion_heads.files import write_text

Boxes = list[tuple[int, ...]]  # class index, x, y, w, h


def write_kaist(root: Path, frames: int = 2) -> None:
    """`frames` in each of four training videos and two test videos, labelled in both formats."""
    lists = {
        "train-all-02": ["set00/V000", "set00/V001", "set03/V000", "set04/V000"],
        "test-all-20": ["set06/V000", "set09/V000"],
    }
    scenes = _scenes(scale=(5, 512 / HEIGHT))
    for file, videos in lists.items():
        names = [f"{video}/I{number:05d}" for video in videos for number in range(frames)]
        write_text(root / "imageSets" / f"{file}.txt", "".join(f"{name}\n" for name in names))
        for name, (rgb, thermal, boxes) in zip(names, scenes, strict=False):
            video, frame = name.rsplit("/", 1)
            _save(root / "images" / video / "visible" / f"{frame}.jpg", rgb)
            _save(root / "images" / video / "lwir" / f"{frame}.jpg", np.dstack([thermal] * 3))
            labels = [(("person", "person", "people")[label], *box) for label, *box in boxes]
            write_text(root / "annotations-xml-new" / f"{name}.xml", voc_xml(labels, rgb.shape, corners=False))
            rows = "".join(f"{' '.join(map(str, label))} 0 0 0 0 0 0 0\n" for label in labels)
            write_text(root / "annotations-bbgt" / f"{name.replace('/', '_')}.txt", f"% bbGt version=3\n{rows}")


def write_flir_v1(root: Path, frames: int = 4) -> None:
    """In each split the second frame has no RGB image, and the third has one from another camera."""
    scenes, ids = _scenes(scale=(5, 512 / HEIGHT)), [1, 3, 17]
    categories = [{"id": 1, "name": "person"}, {"id": 2, "name": "bicycle"}, {"id": 3, "name": "car"}]
    categories += [{"id": 17, "name": "dog"}, {"id": 18, "name": "horse"}]
    for first, split in ((1, "train"), (8863, "val")):
        coco: dict[str, list[Any]] = {"images": [], "annotations": [], "categories": categories}
        for number, (rgb, thermal, boxes) in zip(range(frames), scenes, strict=False):
            name = f"FLIR_{first + number:05d}"
            _save(root / split / "thermal_8_bit" / f"{name}.jpeg", thermal)
            wide = cv2.warpAffine(rgb, np.array([[2.479, 0, 158], [0, 2.479, 148]]), (1800, 1600))
            if number != 1:
                _save(root / split / "RGB" / f"{name}.jpg", cv2.resize(wide, (720, 480)) if number == 2 else wide)
            coco["images"].append(
                {"id": number, "file_name": f"thermal_8_bit/{name}.jpeg", "width": 640, "height": 512}
            )
            coco["annotations"] += [{"image_id": number, "category_id": ids[k], "bbox": box} for k, *box in boxes]
        write_text(root / split / "thermal_annotations.json", json.dumps(coco))


def write_flir_aligned(root: Path, frames: int = 4) -> None:
    scenes = _scenes()
    for first, file in ((1, "align_train"), (8863, "align_validation")):
        names = [f"FLIR_{first + number:05d}" for number in range(frames)]
        write_text(root / f"{file}.txt", "".join(f"{name}_PreviewData\n" for name in names))
        for name, (rgb, thermal, boxes) in zip(names, scenes, strict=False):
            _save(root / "JPEGImages" / f"{name}_RGB.jpg", rgb)
            _save(root / "JPEGImages" / f"{name}_PreviewData.jpeg", thermal)
            labels = [(("person", "car", "dog")[label], *box) for label, *box in boxes]
            write_text(root / "Annotations" / f"{name}_PreviewData.xml", voc_xml(labels, rgb.shape))


def write_llvip(root: Path, frames: int = 2) -> None:
    scenes = _scenes()
    for split, place in (("train", 1), ("train", 2), ("test", 19)):
        for number, (rgb, thermal, boxes) in zip(range(1, frames + 1), scenes, strict=False):
            name = f"{place:02d}{number:04d}"
            _save(root / "visible" / split / f"{name}.jpg", rgb)
            _save(root / "infrared" / split / f"{name}.jpg", np.dstack([thermal] * 3))
            write_text(root / "Annotations" / f"{name}.xml", voc_xml([("person", *b) for _, *b in boxes], rgb.shape))


def write_m3fd(root: Path, frames: int = 12) -> None:
    for number, (rgb, thermal, boxes) in zip(range(frames), _scenes(), strict=False):
        _save(root / "Vis" / f"{number:05d}.png", rgb)
        _save(root / "Ir" / f"{number:05d}.png", np.dstack([thermal] * 3))
        labels = [(("People", "Car", "Lamp")[label], *box) for label, *box in boxes]
        write_text(root / "Annotation" / f"{number:05d}.xml", voc_xml(labels, rgb.shape))


def write_dota(root: Path, frames: int = 3) -> None:
    """Scenes of 640x480, with iSAID's masks in a folder `masks` beside the images."""
    kinds = [("plane", (255, 127, 0)), ("harbor", (155, 100, 0)), ("small-vehicle", (127, 0, 0))]  # in BGR
    scenes = _scenes(scale=(5, 5))
    for first, split in ((0, "train"), (1000, "val")):
        for number, (rgb, _, boxes) in zip(range(first, first + frames), scenes, strict=False):
            mask, text = np.zeros_like(rgb), "imagesource:generated\ngsd:null\n"
            for label, x, y, w, h in boxes:
                mask[y : y + h, x : x + w] = kinds[label][1]
                text += f"{x} {y} {x + w} {y} {x + w} {y + h} {x} {y + h} {kinds[label][0]} 0\n"
            _save(root / split / "images" / f"P{number:04d}.png", rgb)
            _save(root / split / "masks" / f"P{number:04d}_instance_color_RGB.png", mask)
            write_text(root / split / "labelTxt" / f"P{number:04d}.txt", text)


TREES: dict[str, Callable[..., None]] = {
    "dota": write_dota,
    "kaist": write_kaist,
    "flir-v1": write_flir_v1,
    "flir-aligned": write_flir_aligned,
    "llvip": write_llvip,
    "m3fd": write_m3fd,
}


def voc_xml(labels: list[Any], shape: tuple[int, ...], corners: bool = True) -> str:
    objects = ""
    for name, x, y, w, h in labels:
        sides = {"xmin": x, "ymin": y, "xmax": x + w, "ymax": y + h} if corners else {"x": x, "y": y, "w": w, "h": h}
        box = "".join(f"<{key}>{value}</{key}>" for key, value in sides.items())
        objects += f"  <object><name>{name}</name><bndbox>{box}</bndbox></object>\n"
    return (
        f"<annotation>\n  <size><width>{shape[1]}</width><height>{shape[0]}</height></size>\n{objects}</annotation>\n"
    )


def _scenes(scale: tuple[float, float] = (1, 1)) -> Iterator[tuple[np.ndarray, np.ndarray, Boxes]]:
    rng, size = np.random.default_rng(0), np.round(np.multiply(scale, [WIDTH, HEIGHT])).astype(int)
    while True:
        rgb, thermal, lines = scene(rng, night=False)
        rows = np.loadtxt(lines, ndmin=2)
        sized = (np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 3:]]) * np.tile(size, 2)).round().astype(int)
        boxes = [(int(label), *box) for label, box in zip(rows[:, 0], sized.tolist(), strict=True)]
        yield cv2.resize(rgb, size), cv2.resize(thermal, size), boxes


def _save(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(path.suffix, image)[1].tofile(path)
