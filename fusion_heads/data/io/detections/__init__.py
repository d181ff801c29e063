"""Files of detections: KAIST lines (`.txt`), COCO results (`.json`) and our own saved detections (`.json`)."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion_heads.data.io.detections import coco_json, kaist_lines
from fusion_heads.data.io.detections.coco_json import save_detections
from fusion_heads.errors import InputError
from fusion_heads.structures.detections import Detections, as_numbers, outside_0_to_1
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.groups import ranked

__all__ = ["is_lines", "read_detections", "save_detections", "write_detections"]


def is_lines(path: Path) -> bool:
    if path.suffix.lower() not in (".json", ".txt", ".csv", ".tsv"):
        raise InputError(f"{path}: name the file .json (COCO results) or .txt (KAIST lines).")
    return path.suffix.lower() != ".json"


def read_detections(path: str | Path, labels: Labels | None = None, probabilities: bool = False) -> Detections:
    """Read any of the formats. A bad detection is refused by its line.

    With `labels`, every image and category must be in them. With `probabilities`, scores must be from 0 to 1.
    """
    path = Path(path)
    table, where = kaist_lines.read(path, labels) if is_lines(path) else coco_json.read(path)
    _refuse(where, ~np.isfinite(table.boxes).all(axis=1) | ~np.isfinite(table.scores), "a value is NaN or infinite")
    _refuse(where, (table.boxes[:, 2:] < table.boxes[:, :2]).any(axis=1), "the box has a negative width or height")
    if table.posteriors is not None:
        proper = (table.posteriors >= 0).all(axis=1) & (np.abs(table.posteriors.sum(axis=1) - 1) < 0.01)
        _refuse(where, ~proper, "the posterior is not a distribution over background and the classes")
        covered = (table.labels >= 1) & (table.labels < table.posteriors.shape[1])
        _refuse(where, ~covered, "the category has no entry in the posterior, whose classes count from 1")
    if table.variances is not None:
        _refuse(
            where, ~(np.isfinite(table.variances) & (table.variances > 0)).all(axis=1), "a variance is not positive"
        )
    if probabilities:
        fix = "Fit fusion-heads calibrate on validation and pass --calibration, or use the rule nms."
        _refuse(where, outside_0_to_1(table.scores), "the score is outside 0 to 1, so no probability", fix)
    if labels is None:
        return table
    frames = labels.frames_of(table.image)
    fix = "Check the split; JSON image ids are the labels' own, and KAIST lines count frames from 1."
    _refuse(where, frames < 0, f"the image is not in {labels.path}", fix)
    _refuse(where, ~np.isin(table.labels, list(labels.classes)), f"the category is not in {labels.path}")
    return replace(table, image=labels.images[frames])


def write_detections(path: str | Path, detections: Detections) -> None:
    """Write COCO results or KAIST lines, by the file's suffix.

    Rows go by image and then by falling score, because the public KAIST evaluator mis-scores any other order.
    """
    path = Path(path)
    numbers = as_numbers(detections.image)
    frames = np.unique(detections.image if numbers is None else numbers, return_inverse=True)[1]
    detections = detections[ranked(detections, frames)]
    (kaist_lines if is_lines(path) else coco_json).write(path, detections)


def _refuse(
    where: Callable[[int], str], wrong: np.ndarray | np.bool_, cause: str, fix: str = "Correct or remove it."
) -> None:
    if wrong.any():
        raise InputError(f"{where(int(wrong.argmax()))}: {cause}. {fix}")
