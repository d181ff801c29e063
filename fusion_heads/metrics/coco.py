"""COCO AP over IoU 0.5 to 0.95, through pycocotools."""

import io
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from fusion_heads.data.boxes import area
from fusion_heads.data.detections import Detections
from fusion_heads.data.groups import ranked
from fusion_heads.data.labels import Labels
from fusion_heads.data.results.coco_json import coco_rows
from fusion_heads.metrics.matching import checked_frames


def coco_precision(truth: Labels, table: Detections, cap: int) -> dict[str, float]:
    """`AP` and `AP75` in percent, with the `cap` best detections of each class in each image."""
    frame = checked_frames(truth, table)
    found = replace(table, image=frame, posteriors=None, variances=None)[ranked(table, frame)]
    labelled = Detections(truth.frame, truth.boxes, np.ones(len(truth.frame)), truth.labels)
    with redirect_stdout(io.StringIO()):
        evaluation = COCOeval(_indexed(truth, labelled, truth.ignore), _indexed(truth, found, found.scores * 0), "bbox")
        params = evaluation.params
        params.maxDets, params.areaRng, params.areaRngLbl = [cap], params.areaRng[:1], params.areaRngLbl[:1]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"]  # [IoU thresholds, ...], -1 for a class with no object
    return {key: 100 * float(part[part >= 0].mean()) for key, part in (("AP", precision), ("AP75", precision[5]))}


def _indexed(truth: Labels, table: Detections, crowd: np.ndarray) -> COCO:
    # pycocotools reads a match with annotation id 0 as no match, so ids start at 1.
    extras = enumerate(zip(coco_rows(table), area(table.boxes).tolist(), crowd.tolist(), strict=True), 1)
    dataset: Any = {
        "images": [{"id": frame} for frame in range(len(truth.images))],
        "categories": [{"id": key} for key in truth.classes],
        "annotations": [row | {"id": index, "area": size, "iscrowd": int(flag)} for index, (row, size, flag) in extras],
    }
    coco = COCO()
    coco.dataset = dataset
    coco.createIndex()
    return coco
