"""Saying that a config asks for something that only the stock layers do."""

from typing import Any

from mmdet.models.losses import CrossEntropyLoss, L1Loss, SmoothL1Loss
from mmdet.models.task_modules import BboxOverlaps2D, DeltaXYWHBBoxCoder, RandomSampler

from fusion_heads.compat.assigner import IgnoreAwareAssigner
from fusion_heads.errors import InputError


class NotSupported(InputError):
    """The builder catches this, and uses the stock heads."""


def require(conditions: dict[str, bool]) -> None:
    """Each key names a setting, and its value says whether the fast layers can follow it."""
    for setting, supported in conditions.items():
        if not supported:
            raise NotSupported(f"The fast heads do not support this config's {setting}.")


def require_head(head: Any, sigmoid: bool) -> None:
    require(
        {
            "loss_cls": type(head.loss_cls) is CrossEntropyLoss
            and (head.loss_cls.use_sigmoid, head.loss_cls.reduction) == (sigmoid, "mean"),
            "loss_bbox": type(head.loss_bbox) in (L1Loss, SmoothL1Loss) and head.loss_bbox.reduction == "mean",
            "reg_decoded_bbox": not head.reg_decoded_bbox,
            "bbox_coder": type(head.bbox_coder) is DeltaXYWHBBoxCoder and head.bbox_coder.clip_border,
        }
    )


def require_targets(assigner: Any, sampler: Any, train_cfg: Any) -> None:
    require(
        {
            "assigner": type(assigner) is IgnoreAwareAssigner
            and type(assigner.iou_calculator) is BboxOverlaps2D
            and isinstance(assigner.neg_iou_thr, float)
            and assigner.gt_max_assign_all
            and assigner.ignore_wrt_candidates
            and assigner.perm_repeat_gt_cfg is None,
            "sampler": type(sampler) is RandomSampler and sampler.neg_pos_ub < 0,
            "pos_weight": train_cfg.pos_weight <= 0,
        }
    )


def require_nms(cfg: Any) -> None:
    is_greedy = cfg.nms.get("type", "nms") == "nms"
    has_only_a_threshold = cfg.nms.keys() - {"type"} == {"iou_threshold"}
    require({"nms": is_greedy and has_only_a_threshold, "max_per_img": cfg.max_per_img > 0})
