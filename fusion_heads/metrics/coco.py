"""COCO average precision, through pycocotools."""

import io
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from fusion_heads.data.detection_files import coco_rows
from fusion_heads.data.detections import Detections
from fusion_heads.errors import InputError


def coco_scores(labels: dict[str, Any], detections: Detections, cap: int = 100) -> dict[str, float]:
    """`AP`, `AP50`, `AP50/<class>` and `AP50@<tag>` in percent, over the images that the detector saw.

    The `cap` best detections of each class in each image count. A class or tag with no object has no entry.
    """
    known = {image["id"]: image for image in labels["images"]}
    seen = list(known) if detections.seen is None else detections.seen.tolist()
    if unknown := {*seen, *detections.image.tolist()} - known.keys():
        raise InputError(f"The detections name image {unknown.pop()!r}, which the labels lack. Check the split.")
    categories = sorted(labels["categories"], key=lambda category: category["id"])
    rows = [row | {"area": row["bbox"][2] * row["bbox"][3]} for row in coco_rows(detections)]

    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_indexed(labels, labels["annotations"]), _indexed(labels, rows), "bbox")
        precision = _precision(evaluation, seen, cap)
        parts = {"AP": precision, "AP50": precision[0]}
        parts |= {f"AP50/{category['name']}": precision[0, :, k] for k, category in enumerate(categories)}
        for tag in sorted({tag for image in seen for tag in known[image].get("tags", [])}):
            tagged = [image for image in seen if tag in known[image].get("tags", [])]
            parts[f"AP50@{tag}"] = _precision(evaluation, tagged, cap)[0]
    return {key: 100 * float(part[part >= 0].mean()) for key, part in parts.items() if (part >= 0).any()}


def _indexed(labels: dict[str, Any], rows: list[dict[str, Any]]) -> COCO:
    coco = COCO()
    # pycocotools reads a match with annotation id 0 as no match, so ids start at 1.
    annotations: Any = [row | {"id": index} for index, row in enumerate(rows, 1)]
    coco.dataset = {"images": labels["images"], "categories": labels["categories"], "annotations": annotations}
    coco.createIndex()
    return coco


def _precision(evaluation: COCOeval, images: list[Any], cap: int) -> np.ndarray:
    """[IoU thresholds, recall points, K], with -1 for a class that has no object."""
    params = evaluation.params
    params.imgIds, params.maxDets = images, [cap]
    params.areaRng, params.areaRngLbl = params.areaRng[:1], params.areaRngLbl[:1]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][..., 0, 0]
