"""To and from the results of Ultralytics, torchvision and supervision. Each is imported only to convert to it.

Their side is a list with an entry for each frame; `from_` also takes one entry alone. `frames` gives each entry's name,
or its id in the labels. Ultralytics and supervision count classes from 0, and torchvision from 1, as we do.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.structures.detections import Detections, Origin, concatenate
from fusion_heads.structures.groups import distinct, index_in
from fusion_heads.structures.names import ImageId, Names

Classes = Sequence[str] | Mapping[int, str]  # the names, by the other library's own class numbers
Frames = Sequence[ImageId] | None
_NO_CLASS = ("__background__", "N/A")  # in torchvision's lists


def from_ultralytics(results: Any, frames: Frames = None) -> Detections:
    """From what a YOLO model returns. Frames are named by their files' stems, and those of a video by place."""
    parts, paths = [], []
    classes: dict[int, str] = {}
    for result in [results] if hasattr(results, "orig_shape") else results:
        boxes = result.obb if result.boxes is None else result.boxes
        if boxes is None:
            raise InputError("These Ultralytics results have no boxes. Use a model that detects objects.")
        parts.append(_frame(boxes.xyxy, boxes.conf, _array(boxes.cls) + 1))
        classes |= _by_category(result.names, 1)
        paths.append(result.path)
    stems = [PurePath(path).stem for path in paths if path]
    # Ultralytics calls arrays image0.jpg, image1.jpg and so on.
    are_named = len(set(stems)) == len(parts) and stems != [f"image{place}" for place in range(len(parts))]
    return _together("Ultralytics", parts, classes, frames, stems if are_named else None)


def from_torchvision(outputs: Any, classes: Classes | None = None, frames: Frames = None) -> Detections:
    """From dictionaries of `boxes`, `scores` and `labels`. `classes` is as `weights.meta["categories"]`."""
    outputs = [outputs] if isinstance(outputs, Mapping) else outputs
    parts = [_frame(output["boxes"], output["scores"], output["labels"]) for output in outputs]
    named = _by_category(classes or {}, 0)
    if not isinstance(classes, Mapping):
        named.pop(0, None)
        if classes and max((part.labels.max(initial=0) for part in parts), default=0) >= len(classes):
            raise InputError("A label is past the end of classes. Start that list with the background, as label 0.")
    return _together("torchvision", parts, named, frames, None)


def from_supervision(results: Any, classes: Classes | None = None, frames: Frames = None) -> Detections:
    """From `sv.Detections`. Without `classes`, the names are those in their `class_name`."""
    parts = []
    named: dict[int, str] = {}
    for result in [results] if hasattr(results, "xyxy") else results:
        if len(result) and (result.confidence is None or result.class_id is None):
            raise InputError("These supervision detections have no confidence or no class_id. Both are needed.")
        parts.append(_frame(result.xyxy, result.confidence, result.class_id + 1) if len(result) else _frame([], [], []))
        named |= dict(zip(parts[-1].labels.tolist(), map(str, result.data.get("class_name", ())), strict=False))
    return _together("supervision", parts, _by_category(classes, 1) if classes else named, frames, None)


def to_ultralytics(detections: Detections, images: Sequence[Any]) -> list[Any]:
    """`Results` for each frame. `images` has each frame's BGR array, or the `Results` that it came from."""
    import torch
    from ultralytics.engine.results import Results

    by_frame, first = _by_frame(detections), _first_category(detections)
    if len(images) != len(by_frame):
        raise InputError(f"These detections are of {len(by_frame)} frames, but {len(images)} images are given.")
    names = {category - first: name for category, name in _classes(detections).items()}
    results = []
    for (frame, own), image in zip(by_frame.items(), images, strict=True):
        rows = torch.tensor(np.column_stack([own.boxes, own.scores, own.labels - first]), dtype=torch.float32)
        name = (detections.names.frames.get(frame) if detections.names else None) or frame
        results.append(Results(getattr(image, "orig_img", image), getattr(image, "path", f"{name}.jpg"), names, rows))
    return results


def to_torchvision(detections: Detections) -> list[dict[str, Any]]:
    import torch

    first = _first_category(detections)
    return [
        {
            "boxes": torch.tensor(own.boxes, dtype=torch.float32),
            "scores": torch.tensor(own.scores, dtype=torch.float32),
            "labels": torch.tensor(own.labels - first + 1),
        }
        for own in _by_frame(detections).values()
    ]


def to_supervision(detections: Detections) -> list[Any]:
    import supervision

    classes, first = _classes(detections), _first_category(detections)
    results = []
    for own in _by_frame(detections).values():
        data = {"class_name": np.array([classes[category] for category in own.labels.tolist()], dtype=str)}
        results.append(supervision.Detections(own.boxes, confidence=own.scores, class_id=own.labels - first, data=data))
    return results


def _array(values: Any) -> np.ndarray:
    return values.detach().cpu().double().numpy() if hasattr(values, "detach") else np.asarray(values)


def _frame(boxes: Any, scores: Any, labels: Any) -> Detections:
    return Detections(np.zeros(len(scores), int), _array(boxes), _array(scores), _array(labels))


def _by_category(classes: Classes, shift: int) -> dict[int, str]:
    numbered: Iterable[tuple[int, str]] = classes.items() if isinstance(classes, Mapping) else enumerate(classes)
    return {int(number) + shift: str(name) for number, name in numbered if name not in _NO_CLASS}


def _together(
    library: str, parts: list[Detections], classes: dict[int, str], frames: Frames, stems: list[str] | None
) -> Detections:
    """The detections of all frames. Without `frames`, image ids are places from 1, which `stems` may name."""
    ids = list(range(1, len(parts) + 1)) if frames is None else np.asarray(frames).reshape(-1).tolist()
    if len(ids) != len(parts) or len(set(ids)) < len(ids):
        raise InputError(f"frames needs a different name or id for each of the {len(parts)} {library} results.")
    frame_names = {image: image if isinstance(image, str) else None for image in ids}
    if frames is None and stems:
        frame_names = dict(zip(ids, stems, strict=True))
    image = np.array(ids).repeat([len(part) for part in parts])
    # Unless the caller has said which frames they are, several are held to the evidence of their boxes, as a file is.
    origin = Origin(Path(f"The {library} results")) if frames is None and len(parts) > 1 else None
    names = Names(frame_names, dict(sorted(classes.items())), whole=frames is None)
    detections = concatenate(parts or [_frame([], [], [])])
    return replace(detections, image=image, seen=np.array(ids), names=names, origin=origin)


def _by_frame(detections: Detections) -> dict[ImageId, Detections]:
    """Every frame that the detector saw, in the order of their names' list, each with its best box first."""
    seen = None if detections.seen is None else np.asarray(detections.seen).tolist()
    frames = list(detections.names.frames) if detections.names else []
    frames = list(dict.fromkeys([*frames, *(seen or ()), *distinct(detections.image).tolist()]))
    if seen is not None:
        frames = list(filter(set(seen).__contains__, frames))
    place = index_in(np.array(frames), detections.image)
    order = np.lexsort((-detections.scores, place))
    detections, starts = detections[order], place[order].searchsorted(np.arange(len(frames) + 1))
    return {frame: detections[starts[index] : starts[index + 1]] for index, frame in enumerate(frames)}


def _classes(detections: Detections) -> dict[int, str]:
    """A category with no name is called by its id."""
    unnamed = {category: str(category) for category in distinct(detections.labels).tolist()}
    return dict(sorted((unnamed | dict(detections.names.classes if detections.names else {})).items()))


def _first_category(detections: Detections) -> int:
    """Category ids count from 1, except those of some labels, which count from 0."""
    return min([1, *_classes(detections)])
