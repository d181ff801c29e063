"""The one reader of COCO labels: manifests, other tools' exports and KAIST's evaluation JSON."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.data.io.annotations.label import Label
from fusion_heads.data.io.coco_values import MALFORMED, category_ids, corners, flag, image_id, image_ids, refuse_labelme
from fusion_heads.errors import InputError
from fusion_heads.files import read_json
from fusion_heads.structures.boxes import area, to_xywh
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.names import ImageId, without_suffix

Entry = dict[str, Any]
_KAIST_NAME = re.compile(r"set(\d\d)[/_](V\d{3})[/_]")
_OUR_FILE_NAME = re.compile(r"(train|val|test|unlabelled)(\.scenes)?\.json")
_EXPECTED = "images (id), categories (id, name) and annotations (image_id, category_id, bbox)"


@dataclass(frozen=True)
class CocoImage:
    id: ImageId  # the source's own
    where: str
    file_name: str
    size: list[Any]  # width and height, as stated
    labels: list[Label] = field(default_factory=list)


def read_labels(path: str | Path) -> Labels:
    """The labels to score against."""
    return _read(Path(path))[0]


def read_coco(path: Path) -> list[CocoImage]:
    """The labels image by image, as `prepare` takes them. Classes go by name, and crowds become ignore regions."""
    truth, entries = _read(path)
    images = {}
    for entry in entries:
        key = image_id(entry["id"])
        where = f"{path}: image {key}"
        file_name = entry.get("im_name") or entry.get("file_name")
        if not file_name:
            raise InputError(f"{where}: has no file_name. Add the name of its image file.")
        images[str(key)] = CocoImage(key, where, str(file_name), [entry.get("width"), entry.get("height")])
    columns = (truth.images[truth.frame], truth.labels, truth.boxes, truth.ignore, truth.occlusion)
    rows = zip(*(column.tolist() for column in columns), strict=True)
    for number, (owner, category, box, ignore, occlusion) in enumerate(rows, 1):
        label = Label(f"{path}: annotation {number}", truth.classes[category], tuple(box), ignore, occlusion)
        images[str(owner)].labels.append(label)
    return list(images.values())


def _read(path: Path) -> tuple[Labels, list[Entry]]:
    coco = read_json(path)
    refuse_labelme(path, coco)
    if isinstance(coco, list) or (isinstance(coco, dict) and "detections" in coco):
        raise InputError(f"{path}: not COCO labels, which are {_EXPECTED}. The labels come first on the command line.")
    try:
        return _labels(path, coco), coco["images"]
    except InputError:
        raise
    except MALFORMED as error:
        cause = f"{type(error).__name__}: {str(error)[:120]}"
        raise InputError(f"{path}: not COCO labels ({cause}). Expected {_EXPECTED}.") from None


def _labels(path: Path, coco: Entry) -> Labels:
    ids = image_ids([image["id"] for image in coco["images"]]).tolist()
    listed = dict(zip(ids, coco["images"], strict=True))
    if not listed:
        raise InputError(f"{path}: lists no image. Give labels of at least one.")
    if len(listed) < len(ids):
        repeated = next(key for key, image in zip(ids, coco["images"], strict=True) if listed[key] is not image)
        raise InputError(f"{path}: image {repeated}: this id is used twice. Give each image its own.")
    ids.sort()
    images = [listed[key] for key in ids]
    index = {str(key): number for number, key in enumerate(ids)}

    rows = coco["annotations"]
    classes, labels = _classes(path, coco["categories"], rows)
    frame = np.array([index.get(str(image_id(row["image_id"])), -1) for row in rows], dtype=np.int64)
    boxes = corners(rows)
    for wrong, cause in (
        (frame < 0, "an image that is not listed in the file"),
        (~np.isin(labels, list(classes)), "a category that is not listed in the file"),
        (~np.isfinite(boxes).all(axis=1), "a box that is NaN or infinite"),
        ((boxes[:, 2:] < boxes[:, :2]).any(axis=1), "a box of negative size"),
    ):
        if wrong.any():
            raise InputError(f"{path}: annotation {wrong.argmax() + 1} has {cause}. Correct or remove it.")
    _refuse_corners_as_sizes(path, rows, boxes)

    videos, tags = zip(*map(_video_and_tags, images), strict=True)
    video_numbers: dict[str, int] = {}
    return Labels(
        path=path,
        classes=classes,
        images=np.array(ids),
        sizes=np.array([[image.get(side) or np.inf for side in ("width", "height")] for image in images], dtype=float),
        videos=np.array([video_numbers.setdefault(video, len(video_numbers)) for video in videos]),
        tags={tag: np.array([tag in own for own in tags]) for tag in sorted(set().union(*tags))},
        frame=frame,
        boxes=boxes,
        labels=labels,
        ignore=np.array([_is_ignored(row) for row in rows], dtype=bool),
        occlusion=np.array([float(row.get("occlusion") or 0) for row in rows]).astype(np.int64),
        frame_names={key: frame_name(image) for key, image in listed.items()},
        files={key: _files(image) for key, image in listed.items()},
        split=_split(path, coco.get("info")),
        placeholder=_placeholder(coco["categories"], labels),
    )


def frame_name(image: Entry) -> str | None:
    """A manifest names its frames. Elsewhere the name is the image file's, less its suffix."""
    if "files" in image and image.get("name"):
        return str(image["name"])
    name = image.get("im_name") or image.get("file_name") or image.get("name")
    if isinstance(image["id"], str) and name and without_suffix(str(name)).endswith(image["id"]):
        return image["id"]
    return without_suffix(str(name)) if name else None


def _classes(path: Path, categories: list[Entry], rows: list[Entry]) -> tuple[dict[int, str], np.ndarray]:
    """Category id -> name, in order of id, and [G] each annotation's category."""
    ids = category_ids([category["id"] for category in categories]).tolist()
    classes: dict[int, str] = {}
    for key, category in zip(ids, categories, strict=True):
        name = str(category["name"])
        if classes.setdefault(key, name) != name:
            raise InputError(f"{path}: category {key} is both {classes[key]!r} and {name!r}. Give each its own id.")
    return dict(sorted(classes.items())), category_ids([row["category_id"] for row in rows])


def _is_ignored(row: Entry) -> bool:
    return flag(row.get("iscrowd")) or flag(row.get("ignore")) or flag(row.get("difficult"))


def _refuse_corners_as_sizes(path: Path, rows: list[Entry], boxes: np.ndarray) -> None:
    """The stated areas give away a file whose `bbox` is x1, y1, x2, y2."""
    if not rows or not all(type(row.get("area")) in (int, float) and not row.get("segmentation") for row in rows):
        return
    stated = np.array([row["area"] for row in rows], dtype=np.float64)
    as_corners = np.isclose(area(to_xywh(boxes)), stated, rtol=1e-3) & (stated > 0)
    if as_corners.all() and not np.allclose(area(boxes), stated, rtol=1e-2):
        raise InputError(
            f"{path}: by their areas, its boxes are corners (x1, y1, x2, y2). Write them as COCO's x, y, w and h."
        )


def _files(image: Entry) -> list[str]:
    """Each modality's file in a manifest. Roboflow renames files, and keeps the first name under `extra`."""
    files = [image.get("file_name")]
    if isinstance(image.get("files"), dict):
        files += image["files"].values()
    if isinstance(image.get("extra"), dict):
        files.append(image["extra"].get("name"))
    return list(dict.fromkeys(file for file in files if file and isinstance(file, str)))


def _split(path: Path, info: Any) -> str | None:
    """Only our own files say which split they are. Those of 0.2.2 say it by their name."""
    info = info if isinstance(info, dict) else {}
    if not (str(info.get("format")).startswith("fusion-heads-") or path.name.endswith(".scenes.json")):
        return None
    if info.get("split"):
        return str(info["split"])
    named = _OUR_FILE_NAME.fullmatch(path.name)
    return named[1] if named else None


def _placeholder(categories: list[Entry], labels: np.ndarray) -> int | None:
    """Roboflow adds a category 0 with no object, as the supercategory of the real ones, and often their namesake."""
    first = [category for category in categories if float(category["id"]) == 0]
    if not first or (labels == 0).any():
        return None
    others = [category for category in categories if category is not first[0]]
    repeated = any(first[0]["name"] in (category["name"], category.get("supercategory")) for category in others)
    return 0 if repeated else None


def _video_and_tags(image: Entry) -> tuple[str, list[str]]:
    tags = image.get("tags") or []
    tags = [tags] if isinstance(tags, str) else [str(tag) for tag in tags]
    if kaist := _KAIST_NAME.search(str(image.get("im_name") or image.get("file_name") or "")):
        # Sets 00-02 and 06-08 were filmed by day, 03-05 and 09-11 by night.
        return kaist[1] + kaist[2], tags or ["night" if int(kaist[1]) // 3 % 2 else "day"]
    video = image.get("video_id", image.get("scene"))
    return f"frame {image['id']}" if video is None else f"video {video}", tags
