"""Folders of YOLO predictions: `NAME.txt` for each frame with a box, and `class cx cy w h conf` on each line."""

import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from fusion_heads.data.io.class_lists import CLASS_LIST
from fusion_heads.data.io.text import check_layout, named_rows, read_rows
from fusion_heads.errors import InputError
from fusion_heads.files import check_ours
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.groups import index_in
from fusion_heads.structures.names import Names

_COLUMNS = ("class", "cx", "cy", "w", "h", "conf")
_LAYOUT = re.compile(rb"\d+( -?\d+\.\d{8}){4} [-+.e\d]+\r?\n")
_OUR_LIST, _SIGNATURE = "data.yaml", "# The classes of these predictions, written by Fusion Heads."
_MAX_CLASS = 100_000


def text_folder(folder: Path) -> Path:
    """Ultralytics keeps the files of a run under `labels`."""
    return folder / "labels" if (folder / "labels").is_dir() else folder


def read(folder: Path) -> tuple[Detections, Callable[[int], str]]:
    """The detections, with boxes as fractions and the files' class numbers, and a function that names a row's place."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such file or folder.")
    folder = text_folder(folder)
    files = _files(folder)
    paths = [path for path in files if path.suffix.lower() == ".txt"]
    if files and not paths:
        raise InputError(
            f"{folder}: holds {files[0].name}, but no YOLO predictions (NAME.txt). Predict with save_txt=True and "
            "save_conf=True, or name a file of detections."
        )
    tables = [_rows(path) for path in paths]
    values = np.concatenate([np.empty((0, len(_COLUMNS))), *(own for own, _ in tables)])
    lines = np.concatenate([np.empty(0, int), *(own for _, own in tables)])
    file_of = np.arange(len(paths)).repeat([len(own) for own, _ in tables])

    def where(row: int) -> str:
        return f"{paths[file_of[row]]}:{lines[row]}"

    numbers, centres, sizes, scores = values[:, 0], values[:, 1:3], values[:, 3:5], values[:, 5]
    for wrong, cause in (
        ((numbers % 1 != 0) | (numbers < 0) | (numbers > _MAX_CLASS), "the class is not a whole number from 0"),
        ((np.abs(values[:, 1:5]) > 2).any(axis=1), "the box is not in fractions of the image"),
    ):
        if wrong.any():
            raise InputError(f"{where(int(wrong.argmax()))}: {cause}. A line is {' '.join(_COLUMNS)}.")
    frames = [path.relative_to(folder).with_suffix("").as_posix() for path in paths]
    names = Names({frame: frame for frame in frames}, {}, whole=False)
    boxes = np.hstack([centres - sizes / 2, centres + sizes / 2])
    return Detections(np.array(frames, dtype=str)[file_of], boxes, scores, numbers, names=names), where


def write(folder: Path, detections: Detections, scales: np.ndarray, labels: Labels | None) -> None:
    """`scales` take the boxes from fractions to pixels. The classes' names go into a `data.yaml`."""
    check_replaceable(folder)
    numbers, class_names = class_numbers(folder, detections, labels)
    boxes = detections.boxes / scales
    values = np.column_stack(
        [numbers, (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2], detections.scores]
    )
    lines: dict[str, list[str]] = {}
    for name, row in zip(frame_names(folder, detections), values.tolist(), strict=True):
        # Scores keep every digit: fused ones crowd together near 1, and their order is the result.
        lines.setdefault(name, []).append("{:.0f} {:.8f} {:.8f} {:.8f} {:.8f} {!r}\n".format(*row))
    texts = {re.sub(r"[/\\]", "_", name) + ".txt": "".join(own) for name, own in lines.items()}
    if len({file.casefold() for file in texts}) < len(lines):
        raise InputError(f"{folder}: two frames would share a file name. Write .json.")
    listed = f"names: {json.dumps(class_names, ensure_ascii=False)}\n" if class_names else ""
    texts[_OUR_LIST] = f"{_SIGNATURE}\n{listed}"

    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}.", dir=folder.parent) as scratch:
        new = Path(scratch, "new")
        new.mkdir()
        for file, text in texts.items():
            (new / file).write_text(text, encoding="utf-8")
        if folder.exists():
            folder.rename(Path(scratch, "old"))
        new.rename(folder)


def check_replaceable(folder: Path) -> None:
    """Refuse a folder that holds anything but what `write` wrote, because the whole folder is replaced."""
    for path in folder.iterdir() if folder.is_dir() else ():
        if path.name == _OUR_LIST:
            check_ours(path, _SIGNATURE)
        elif path.is_file() and path.suffix == ".txt" and (folder / _OUR_LIST).exists():
            check_layout(path, _LAYOUT)
        else:
            raise InputError(f"{folder}: is a folder with {path.name} in it, which would be lost. Give another --out.")


def class_numbers(path: Path, detections: Detections, labels: Labels | None) -> tuple[np.ndarray, list[str]]:
    """[N] each detection's class as YOLO numbers it, from 0, and the names of those numbers if they are known."""
    classes = dict(sorted(detections.names.classes.items())) if detections.names else {}
    if labels is not None:
        classes = labels.real_classes
    numbers = index_in(np.array(list(classes)), detections.labels) if classes else detections.labels - 1
    if (numbers < 0).any():
        category = detections.labels[numbers.argmin()]
        raise InputError(f"{path}: the category {category} has no place in a list of classes. Give --labels.")
    return numbers, list(classes.values())


def frame_names(path: Path, detections: Detections) -> list[str]:
    """Each detection's frame by name."""
    known = detections.names.frames if detections.names else {}
    names = [known.get(image) or image for image in detections.image.tolist()]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{path}: this format names frames by their files, but these have only ids. Give --labels.")
    return names


def _files(folder: Path) -> list[Path]:
    """All but hidden files and lists of classes."""
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and not CLASS_LIST.fullmatch(path.name)]
    return [path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts)]


def _rows(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        return read_rows(path, _COLUMNS)
    except InputError as error:
        counts = {len(fields) for _, fields in named_rows(path)}
        if counts == {5}:
            raise InputError(
                f"{path}: has no confidences, so it may hold labels. Predict with save_conf=True."
            ) from None
        if min(counts, default=0) > len(_COLUMNS):
            raise InputError(f"{error} Track ids, outlines and keypoints are not read.") from None
        raise
