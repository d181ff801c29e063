"""Fusing one frame's boxes, given as plain arrays."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fusion_heads.errors import InputError
from fusion_heads.late.clusters import check_iou
from fusion_heads.late.registry import Calibrated, fuse
from fusion_heads.late.running_clusters import running_clusters
from fusion_heads.structures.boxes import area
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.groups import group_codes

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]
CONFIDENCES = ("avg", "max", "box_and_model_avg", "absent_model_aware_avg")
_SURELY_PIXELS = 4.0  # no box that is divided by the image's size reaches this far


def fuse_frame(
    boxes: Sequence[ArrayLike],
    scores: Sequence[ArrayLike],
    labels: Sequence[ArrayLike],
    rule: str | None = None,
    calibration: Calibrated | None = None,
    **options: Any,
) -> Arrays:
    """Fuse one frame by any rule. Each list has an entry for each source: boxes [N, 4], scores [N] and labels [N].

    Boxes are (x1, y1, x2, y2), in any unit that the sources share. The result is the same three arrays, best first.
    """
    sources = _sources(boxes, scores, labels)
    for index, source in enumerate(sources, 1):
        if (source.boxes[:, 2:] < source.boxes[:, :2]).any():
            raise InputError(f"Source {index} has a box of negative size. Give boxes as (x1, y1, x2, y2).")
    fused = fuse(sources, rule, calibration, **options)
    order = np.argsort(-fused.scores, kind="stable")
    return fused.boxes[order], fused.scores[order], fused.labels[order]


def weighted_boxes_fusion(
    boxes_list: Sequence[ArrayLike],
    scores_list: Sequence[ArrayLike],
    labels_list: Sequence[ArrayLike],
    weights: Sequence[float] | None = None,
    iou_thr: float = 0.55,
    skip_box_thr: float = 0.0,
    conf_type: str = "avg",
    allows_overflow: bool = False,
) -> Arrays:
    """ensemble-boxes' function, with its arguments and results. Coordinates are from 0 to 1. Labels come as floats.

    Where that one exits, ignores `weights` of the wrong length, or clips boxes in pixels to nothing, this one raises.
    """
    check_iou(iou_thr)
    if conf_type not in CONFIDENCES:
        raise InputError(f"Unknown conf_type {conf_type!r}. Use one of {', '.join(CONFIDENCES)}.")
    sources = _sources(boxes_list, scores_list, labels_list)
    factors = np.ones(len(sources)) if weights is None else np.asarray(weights, dtype=np.float64)
    if factors.shape != (len(sources),) or not (factors >= 0).all() or (sources and not factors.any()):
        raise InputError(f"weights must be {len(sources)} numbers of 0 or more, one for each model, not {weights}.")
    if not any(len(source) for source in sources):
        return np.zeros((0, 4)), np.zeros(0), np.zeros(0)

    pooled = concatenate(sources)
    model = np.arange(len(sources)).repeat([len(source) for source in sources])
    confident = pooled.scores >= skip_box_thr
    pooled.boxes[confident] = _inside_image(pooled.boxes[confident])
    kept = confident & (area(pooled.boxes) > 0)
    pooled, model = pooled[kept], model[kept]

    weighted, group = pooled.scores * factors[model], group_codes(pooled)
    order = np.lexsort([weighted, -group])[::-1]  # of equal scores, the later comes first
    weighted, model = weighted[order], model[order]
    cluster, boxes, totals = running_clusters(pooled.boxes[order], weighted, group[order], iou_thr)

    members, member_weights = np.bincount(cluster), np.bincount(cluster, factors[model])
    fired = np.zeros((len(totals), len(sources)), dtype=bool)
    fired[cluster, model] = True
    if conf_type == "max":
        scores = np.zeros(len(totals))
        np.maximum.at(scores, cluster, weighted / factors.max())
    elif conf_type == "box_and_model_avg":
        scores = totals / np.maximum(member_weights, 1e-300) * (fired @ factors) / factors.sum()
    elif conf_type == "absent_model_aware_avg":
        scores = totals / (member_weights + ~fired @ factors)
    elif allows_overflow:
        scores = totals / factors.sum()
    else:
        scores = totals / members * np.minimum(members, len(sources)) / factors.sum()
    labels = np.zeros(len(totals))
    labels[cluster] = pooled.labels[order]
    best_first = np.argsort(-scores, kind="stable")
    return boxes[best_first], scores[best_first], labels[best_first]


def _sources(boxes: Sequence[ArrayLike], scores: Sequence[ArrayLike], labels: Sequence[ArrayLike]) -> list[Detections]:
    if not len(boxes) == len(scores) == len(labels):
        raise InputError("Give boxes, scores and labels as three lists, each with one entry for each source.")
    sources = []
    for index, columns in enumerate(zip(boxes, scores, labels, strict=True), 1):
        try:
            own_boxes, own_scores, own_labels = (np.asarray(column, dtype=np.float64) for column in columns)
        except (TypeError, ValueError) as error:
            raise InputError(f"Source {index}: boxes, scores and labels must be numbers ({error}).") from None
        count = own_scores.size
        has_shapes = own_scores.shape == own_labels.shape == (count,) and own_boxes.shape == (count, 4)
        if not has_shapes and (count or own_boxes.size or own_labels.size):
            raise InputError(
                f"Source {index}: expected boxes [N, 4], scores [N] and labels [N], but their shapes are "
                f"{own_boxes.shape}, {own_scores.shape} and {own_labels.shape}."
            )
        source = Detections(np.zeros(count, dtype=np.int64), own_boxes, own_scores.ravel(), own_labels.ravel())
        if not source.is_finite():
            raise InputError(f"Source {index} has a box or score that is NaN or infinite.")
        sources.append(source)
    return sources


def _inside_image(boxes: np.ndarray) -> np.ndarray:
    if boxes.max(initial=0) > _SURELY_PIXELS:
        raise InputError(
            f"A box reaches {boxes.max():g}, but weighted_boxes_fusion takes coordinates from 0 to 1. Divide by the "
            'image\'s size, or call fuse_frame(boxes, scores, labels, "wbf"), which takes pixels.'
        )
    first, second = boxes[:, :2], boxes[:, 2:]
    inside = np.hstack([np.minimum(first, second), np.maximum(first, second)]).clip(0, 1)
    if not np.array_equal(inside, boxes):
        warnings.warn("Some boxes had their corners swapped, or were clipped to the range 0 to 1.", stacklevel=3)
    return inside
