"""A box head whose detections keep what late fusion needs: the class posterior and the box's variance."""

from typing import Any

import torch
from mmdet.models.layers import multiclass_nms
from mmdet.models.roi_heads import Shared2FCBBoxHead
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn

_START = -4.6  # log of the starting variance: an error of a tenth of the RoI


@MODELS.register_module()
class PosteriorBBoxHead(Shared2FCBBoxHead):
    """`Shared2FCBBoxHead` with `posteriors` [N, 1 + K] (background first) and `variances` [N, 4] in its results.

    The variance of each box side is learned by Gaussian likelihood from detached features, so the rest of the
    detector trains as it would without it. Its logarithm travels as the last four columns of `bbox_pred`.
    """

    def __init__(self, **head: Any) -> None:
        super().__init__(**head)
        self.fc_var = nn.Linear(self.reg_last_dim, 4)
        nn.init.zeros_(self.fc_var.weight)
        nn.init.zeros_(self.fc_var.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        x = x.flatten(1)
        for fc in self.shared_fcs:
            x = self.relu(fc(x))
        log_variance = (self.fc_var(x.detach()) + _START).clamp(-12, 4)
        return self.fc_cls(x), torch.cat([self.fc_reg(x), log_variance], dim=1)

    def loss(
        self,
        cls_score: Tensor,
        bbox_pred: Tensor,
        rois: Tensor,
        labels: Tensor,
        label_weights: Tensor,
        bbox_targets: Tensor,
        bbox_weights: Tensor,
        reduction_override: str | None = None,
    ) -> dict[str, Tensor]:
        deltas, log_variance = bbox_pred[:, :-4], bbox_pred[:, -4:]
        targets = (labels, label_weights, bbox_targets, bbox_weights)
        losses = super().loss(cls_score, deltas, rois, *targets, reduction_override)
        with torch.no_grad():
            priors, by_class = rois[:, 1:], deltas.unflatten(1, (-1, 4))
            own = by_class[torch.arange(len(rois), device=rois.device), labels.clamp(max=by_class.shape[1] - 1)]
            truth = bbox_targets if self.reg_decoded_bbox else self.bbox_coder.decode(priors, bbox_targets)
            error = (self.bbox_coder.decode(priors, own) - truth) / _sides(priors)
        likelihood = 0.5 * (error**2 * torch.exp(-log_variance) + log_variance - _START)
        losses["loss_variance"] = 0.1 * (likelihood * bbox_weights).sum() / bbox_weights.sum().clamp(min=1)
        return losses

    def _predict_by_feat_single(
        self,
        roi: Tensor,
        cls_score: Tensor,
        bbox_pred: Tensor,
        img_meta: dict[str, Any],
        rescale: bool = False,
        rcnn_test_cfg: ConfigDict | None = None,
    ) -> InstanceData:
        deltas = bbox_pred[:, :-4].contiguous()
        if rcnn_test_cfg is None or not len(roi):
            return super()._predict_by_feat_single(roi, cls_score, deltas, img_meta, rescale, rcnn_test_cfg)
        every = super()._predict_by_feat_single(roi, cls_score, deltas, img_meta, rescale)
        limits = (rcnn_test_cfg.score_thr, rcnn_test_cfg.nms, rcnn_test_cfg.max_per_img)
        kept, labels, flat = multiclass_nms(every.bboxes, every.scores, *limits, return_inds=True)
        rows = flat // self.num_classes
        sides = _sides(roi[rows, 1:]) / roi.new_tensor(img_meta["scale_factor"] if rescale else (1, 1)).repeat(2)
        return InstanceData(
            bboxes=kept[:, :4],
            scores=kept[:, 4],
            labels=labels,
            posteriors=every.scores[rows].roll(1, dims=1),
            variances=bbox_pred[rows, -4:].exp() * sides**2,
        )


def _sides(boxes: Tensor) -> Tensor:
    """(w, h, w, h) for each box, at least one pixel."""
    return (boxes[:, 2:] - boxes[:, :2]).clamp(min=1).repeat(1, 2)
