"""From the neck's features to one frame's detections, as MMDetection's heads predict them.

Each step keeps its candidates and marks those that fail as `DROPPED`, because a graph cannot branch on what is left.
Shapes: N boxes, K classes.
"""

from typing import Any

import torch
from mmcv.ops import RoIAlign
from mmdet.models.dense_heads import RetinaHead, RPNHead, RTMDetHead
from mmdet.models.detectors import FasterRCNN, RetinaNet, RTMDet
from mmdet.models.roi_heads import ConvFCBBoxHead, SingleRoIExtractor, StandardRoIHead
from mmdet.models.task_modules import DeltaXYWHBBoxCoder, DistancePointBBoxCoder
from mmdet.models.task_modules.coders.delta_xywh_bbox_coder import delta2bbox
from torch import Tensor

from fusion_heads.errors import InputError
from fusion_heads.models.detectors.posterior_head import Regression, pixel_variances
from fusion_heads.models.export.operators import DROPPED, best, nms, roi_align, sigmoid
from fusion_heads.models.export.preprocessing import PreparedInput

Outputs = dict[str, Tensor]
_NO_CAP = 2**31 - 1


def check_exportable(detector: Any) -> None:
    if isinstance(detector, FasterRCNN):
        _require("roi_head", detector.roi_head, StandardRoIHead)
        _require("rpn_head", detector.rpn_head, RPNHead)
        _require("bbox_roi_extractor", detector.roi_head.bbox_roi_extractor, SingleRoIExtractor)
        _require("roi_layer", detector.roi_head.bbox_roi_extractor.roi_layers[0], RoIAlign)
        _require("bbox_head", detector.roi_head.bbox_head, ConvFCBBoxHead)
        stages = [(detector.rpn_head, detector.test_cfg.rpn), (detector.roi_head.bbox_head, detector.test_cfg.rcnn)]
    else:
        _require("detector", detector, FasterRCNN, RetinaNet, RTMDet)
        _require("bbox_head", detector.bbox_head, RetinaHead, RTMDetHead)
        stages = [(detector.bbox_head, detector.test_cfg)]
    for head, cfg in stages:
        _require("bbox_coder", head.bbox_coder, DeltaXYWHBBoxCoder, DistancePointBBoxCoder)
        if cfg.nms.get("type", "nms") != "nms" or cfg.nms.keys() - {"type"} != {"iou_threshold"}:
            raise InputError(f"test_cfg's nms={dict(cfg.nms)} cannot be exported. Use type='nms' and iou_threshold.")


def last_stage_cfg(detector: Any) -> Any:
    """The part of `test_cfg` with the final `score_thr`."""
    return detector.roi_head.test_cfg if isinstance(detector, FasterRCNN) else detector.bbox_head.test_cfg


def detect(detector: Any, frame: PreparedInput, score_threshold: Tensor) -> Outputs:
    """Detections in the frame's original pixels, best first, with labels from 1."""
    features = detector.extract_feat(frame.inputs)
    if isinstance(detector, FasterRCNN):
        proposals = _proposals(detector.rpn_head, features, frame)
        return _second_stage(detector.roi_head, features, proposals, frame, score_threshold)

    head = detector.bbox_head
    boxes, scores, labels, _ = _candidates(head, features, frame)
    boxes = boxes * frame.to_original
    kept = _kept(boxes, scores.where(scores > score_threshold, DROPPED), labels, head.test_cfg)
    return {"boxes": boxes[kept], "scores": scores[kept], "labels": labels[kept] + 1}


def _proposals(head: Any, features: tuple[Tensor, ...], frame: PreparedInput) -> Tensor:
    boxes, scores, _, levels = _candidates(head, features, frame)
    return boxes[_kept(boxes, scores, levels, head.test_cfg)]


def _candidates(head: Any, features: tuple[Tensor, ...], frame: PreparedInput) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The boxes, scores, labels and levels of a dense head's `nms_pre` best on each level."""
    all_logits, all_regressions = head(features)
    all_priors = head.prior_generator.grid_priors([logits.shape[2:] for logits in all_logits], device="cpu")
    by_level = []
    for level, (logits, regression, priors) in enumerate(zip(all_logits, all_regressions, all_priors, strict=True)):
        logits = logits.permute(0, 2, 3, 1).reshape(-1, head.cls_out_channels)
        scores = sigmoid(logits) if head.use_sigmoid_cls else logits.softmax(dim=1)[:, :-1]
        scores, index = best(scores.reshape(-1), head.test_cfg.get("nms_pre", -1))
        rows, labels = _rows_and_labels(index, head.num_classes)
        regression = regression.permute(0, 2, 3, 1).reshape(-1, 4)
        boxes = _decoded(head.bbox_coder, priors[rows], regression[rows], frame)
        by_level.append((boxes, scores, labels, torch.full_like(labels, level)))
    boxes, scores, labels, levels = map(torch.cat, zip(*by_level, strict=True))
    return boxes, scores, labels, levels


def _second_stage(
    roi_head: Any, features: tuple[Tensor, ...], proposals: Tensor, frame: PreparedInput, score_threshold: Tensor
) -> Outputs:
    extractor, head = roi_head.bbox_roi_extractor, roi_head.bbox_head
    levels = extractor.map_roi_levels(torch.cat([proposals[:, :1], proposals], dim=1), extractor.num_inputs)
    by_level = [proposals[(levels == level).nonzero()[:, 0]] for level in range(extractor.num_inputs)]
    pooled = torch.cat(list(map(roi_align, features, by_level, extractor.roi_layers)))
    proposals = torch.cat(by_level)
    logits, regression = head(roi_head.shared_head(pooled) if roi_head.with_shared_head else pooled)

    posteriors = logits.softmax(dim=1)  # [N, K + 1]
    scores = posteriors[:, :-1].reshape(-1)
    rows, labels = _rows_and_labels(torch.arange(scores.shape[0]), head.num_classes)
    deltas = regression.deltas if isinstance(regression, Regression) else regression
    deltas = deltas[rows] if head.reg_class_agnostic else deltas.reshape(-1, 4)
    boxes = _decoded(head.bbox_coder, proposals[rows], deltas, frame) * frame.to_original
    kept = _kept(boxes, scores.where(scores > score_threshold, DROPPED), labels, roi_head.test_cfg)

    outputs = {"boxes": boxes[kept], "scores": scores[kept], "labels": labels[kept] + 1}
    if isinstance(regression, Regression):
        rows = rows[kept]
        outputs["posteriors"] = torch.cat([posteriors[:, -1:], posteriors[:, :-1]], dim=1)[rows]
        outputs["variances"] = pixel_variances(regression.log_variances[rows], proposals[rows], frame.to_original)
    return outputs


def _rows_and_labels(index: Tensor, class_count: int) -> tuple[Tensor, Tensor]:
    """From indices into flattened scores [N, K]."""
    rows = torch.div(index, class_count, rounding_mode="trunc")
    return rows, index - rows * class_count


def _decoded(coder: Any, priors: Tensor, regression: Tensor, frame: PreparedInput) -> Tensor:
    if isinstance(coder, DistancePointBBoxCoder):
        boxes = coder.decode(priors, regression)
    else:  # during an export, its own `decode` turns to code that MMDetection 3 has removed
        clamps = {"add_ctr_clamp": coder.add_ctr_clamp, "ctr_clamp": coder.ctr_clamp}
        boxes = delta2bbox(priors, regression, coder.means, coder.stds, **clamps)
    return torch.minimum(boxes.clamp(min=0), frame.limits) if coder.clip_border else boxes


def _kept(boxes: Tensor, scores: Tensor, groups: Tensor, cfg: Any) -> Tensor:
    if cfg.get("min_bbox_size", -1) >= 0:
        shorter_sides = torch.minimum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
        scores = scores.where(shorter_sides > cfg.min_bbox_size, DROPPED)
    return nms(boxes, scores, groups, cfg.nms.iou_threshold, cfg.max_per_img if cfg.max_per_img > 0 else _NO_CAP)


def _require(setting: str, part: Any, *kinds: type) -> None:
    if not isinstance(part, kinds):
        names = ", ".join(kind.__name__ for kind in kinds)
        raise InputError(f"This model's {setting}, {type(part).__name__}, cannot be exported. These can: {names}.")
