"""Files of detections: KAIST lines (`.txt`), COCO results and our saved detections (`.json`), and YOLO folders."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fusion_heads.data.io.detections import coco_json, kaist_lines, ultralytics, yolo_folder
from fusion_heads.data.io.detections.coco_json import save_detections
from fusion_heads.data.io.text import check_layout, read_rows
from fusion_heads.data.registration import camera, onto_reference, size_key
from fusion_heads.errors import InputError
from fusion_heads.files import read_text
from fusion_heads.structures.boxes import area
from fusion_heads.structures.detections import Detections, Origin, as_numbers, outside_0_to_1
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.groups import distinct, index_in, ranked
from fusion_heads.structures.join import joined
from fusion_heads.structures.refusals import RowError

if TYPE_CHECKING:
    from fusion_heads.data.manifest_schema import Registration

__all__ = ["check_replaceable", "is_folder", "is_lines", "read_detections", "save_detections", "write_detections"]

Where = Callable[[int], str]  # names a row's place in its file


def is_folder(path: Path) -> bool:
    """Whether it is, or is to be, a folder of YOLO predictions."""
    return path.is_dir() or not (path.suffix or path.exists())


def is_lines(path: Path) -> bool:
    if is_folder(path):
        return False
    if path.suffix.lower() not in (".json", ".txt", ".csv", ".tsv"):
        raise InputError(f"{path}: name the file .json (COCO results) or .txt (KAIST lines), or give a folder (YOLO).")
    return path.suffix.lower() != ".json"


def read_detections(
    path: str | Path,
    labels: Labels | None = None,
    probabilities: bool = False,
    trust: bool = False,
    seen: str | Path | None = None,
    classes: str | Path | None = None,
    frame_size: tuple[int, int] | None = None,
    registration: "Registration | None" = None,
) -> Detections:
    """Read any of the formats. A bad detection is refused by its line.

    Args:
        labels: Join the detections to these now. Otherwise they are joined when they are scored or fused.
        probabilities: Refuse scores outside 0 to 1.
        trust: Pass the refusals that rest on a guess, now and in that later join.
        seen: A list of the frames that the detector saw, one to a line, written as the file writes them.
        classes: The `data.yaml` or `classes.txt` that names the class numbers of a YOLO folder or `predictions.json`.
        frame_size: The width and height that a YOLO folder's boxes are fractions of, in place of the labels' sizes.
        registration: That of the modality on whose raw images the boxes are. Those outside the reference are dropped.
    """
    path = Path(path)
    if registration is not None:
        frame_size = camera(registration)[0]
    if is_folder(path):
        detections, where = yolo_folder.read(path)
        if frame_size is not None:
            detections = replace(detections, boxes=detections.boxes * np.tile(frame_size, 2))
        elif labels is None:
            raise _no_sizes(path)
        detections = replace(detections, origin=Origin(path, trusted=trust, fractions=frame_size is None))
    else:
        detections, where = kaist_lines.read(path, trust) if is_lines(path) else coco_json.read(path)
        detections = replace(detections, origin=Origin(path, is_lines(path), trust))
    _check_values(detections, where)
    if probabilities:
        fix = "Fit fusion-heads calibrate on validation and pass --calibration, or use the rule nms."
        _refuse(where, outside_0_to_1(detections.scores), "the score is outside 0 to 1, so no probability", fix)
    detections = ultralytics.with_classes(detections, where, Path(classes) if classes else None, labels is not None)
    if seen is not None:
        detections = replace(detections, seen=_read_seen(Path(seen), detections, path))
    rows = np.arange(len(detections)) if labels is None else ultralytics.rows_to_keep(detections, labels)
    if registration is not None:
        detections = _registered(path, detections, where, registration, trust)
        rows = rows[area(detections.boxes[rows]) > 0]
    if len(rows) < len(detections):
        detections = detections[rows]
    if labels is None:
        return detections
    try:
        return joined(detections, labels)
    except RowError as error:
        raise InputError(f"{where(rows[error.row])}: {error.cause}") from None


def write_detections(
    path: str | Path,
    detections: Detections,
    labels: Labels | None = None,
    frame_size: tuple[int, int] | None = None,
    as_ultralytics: bool = False,
) -> None:
    """Write COCO results, KAIST lines or, for a path with no suffix, a folder of YOLO predictions.

    Rows go by image and then by falling score, because the public KAIST evaluator mis-scores any other order.

    Args:
        labels: Write their ids and names. A YOLO folder needs their frames' sizes, or else `frame_size`.
        as_ultralytics: Write a `.json` as Ultralytics writes its `predictions.json`.
    """
    path = Path(path)
    if as_ultralytics and (is_folder(path) or is_lines(path)):
        raise InputError(f"{path}: Ultralytics' predictions.json is JSON. Name the file .json.")
    if labels is not None:
        detections = joined(detections, labels)
    numbers = as_numbers(detections.image)
    image = detections.image if numbers is None else numbers
    detections = detections[ranked(detections, index_in(distinct(image), image))]
    if is_folder(path):
        yolo_folder.write(path, detections, _box_scales(path, detections, labels, frame_size), labels)
    elif as_ultralytics:
        ultralytics.write(path, detections, labels)
    elif is_lines(path):
        kaist_lines.write(path, detections)
    else:
        coco_json.write(path, detections)


def check_replaceable(path: Path) -> None:
    """Refuse to replace a file unless it is laid out as `write_detections` lays it out."""
    if is_folder(path):
        yolo_folder.check_replaceable(path)
    else:
        check_layout(path, kaist_lines.LAYOUT if is_lines(path) else coco_json.LAYOUT)


def _box_scales(
    path: Path, detections: Detections, labels: Labels | None, frame_size: tuple[int, int] | None
) -> np.ndarray:
    if frame_size is not None:
        return np.tile(frame_size, 2)
    if labels is None:
        raise _no_sizes(path)
    return labels.box_scales(detections.image)


def _no_sizes(path: Path) -> InputError:
    return InputError(
        f"{path}: a YOLO folder's boxes are fractions of their frames. Give --labels, which has the frames' sizes "
        "(in Python, labels or frame_size)."
    )


def _registered(
    path: Path, detections: Detections, where: Where, registration: "Registration", trust: bool
) -> Detections:
    extent, matrix = camera(registration)
    if len(registration["matrices"]) > 1:
        sizes = " and ".join(registration["matrices"])
        raise InputError(f"{path}: its modality has cameras of {sizes}, and boxes do not say which. Prepare one alone.")
    if not trust:
        cause = f"the box lies outside the sensor's {size_key(extent)} pixels"
        fix = "Boxes from our own models are on the reference already, and need no --sensor. Or pass --trust."
        _refuse(where, (detections.boxes[:, :2] > extent).any(axis=1), cause, fix)
    return onto_reference(detections, matrix, (registration["frame"][0], registration["frame"][1]))


def _read_seen(path: Path, detections: Detections, source: Path) -> np.ndarray:
    if is_lines(source):
        values, lines = read_rows(path, ("frame",))
        seen = kaist_lines.image_ids(path, values[:, 0], lines)
    elif detections.image.dtype.kind == "U" or not len(detections):
        seen = np.array([line.strip() for line in read_text(path).splitlines() if line.strip()], dtype=str)
        numbers = None if len(detections) else as_numbers(seen)
        seen = seen if numbers is None else numbers
    else:
        values, lines = read_rows(path, ("frame",))
        seen = kaist_lines.image_ids(path, values[:, 0] + 1, lines)
    unlisted = index_in(seen, detections.image) < 0
    if unlisted.any():
        number = unlisted.argmax() + 1
        raise InputError(f"{path}: lacks the image of detection {number} in {source}. List every one seen.")
    return seen


def _check_values(detections: Detections, where: Where) -> None:
    boxes, posteriors, variances = detections.boxes, detections.posteriors, detections.variances
    _refuse(where, ~np.isfinite(boxes).all(axis=1) | ~np.isfinite(detections.scores), "a value is NaN or infinite")
    _refuse(where, (boxes[:, 2:] < boxes[:, :2]).any(axis=1), "the box has a negative width or height")
    if posteriors is not None:
        proper = (posteriors >= 0).all(axis=1) & (np.abs(posteriors.sum(axis=1) - 1) < 0.01)
        _refuse(where, ~proper, "the posterior is not a distribution over background and the classes")
        covered = (detections.labels >= 1) & (detections.labels < posteriors.shape[1])
        _refuse(where, ~covered, "the category has no entry in the posterior, whose classes count from 1")
    if variances is not None:
        _refuse(where, ~(np.isfinite(variances) & (variances > 0)).all(axis=1), "a variance is not positive")


def _refuse(where: Where, wrong: np.ndarray | np.bool_, cause: str, fix: str = "Correct or remove it.") -> None:
    if wrong.any():
        raise InputError(f"{where(int(wrong.argmax()))}: {cause}. {fix}")
