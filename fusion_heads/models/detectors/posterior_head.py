"""A box head whose detections keep what late fusion needs: the class posterior and the box's variance."""

from typing import Any

import torch
from mmdet.models.layers import multiclass_nms
from mmdet.models.roi_heads import Shared2FCBBoxHead
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn

from fusion_heads.models.engine.precision import computing_in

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
        with computing_in(torch.float32, x.device):  # in 16 bits, many scores would tie
            x = x.float()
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
        targets = (labels, label_weights, bbox_targets, bbox_weights)
        losses = super().loss(cls_score, bbox_pred[:, :-4], rois, *targets, reduction_override)
        return losses | {
            "loss_variance": self.variance_loss(bbox_pred, rois[:, 1:], labels, bbox_targets, bbox_weights)
        }

    def variance_loss(
        self, bbox_pred: Tensor, priors: Tensor, labels: Tensor, targets: Tensor, weights: Tensor
    ) -> Tensor:
        with torch.no_grad():
            truth = targets if self.reg_decoded_bbox else self.bbox_coder.decode(priors, targets)
            error = (self.bbox_coder.decode(priors, self.deltas_of(bbox_pred, labels)) - truth) / _sides(priors)
        log_variance = bbox_pred[:, -4:]
        likelihood = 0.5 * (error**2 * torch.exp(-log_variance) + log_variance - _START)
        return 0.1 * (likelihood * weights).sum() / weights.sum().clamp(min=1)

    def deltas_of(self, bbox_pred: Tensor, labels: Tensor) -> Tensor:
        """Each row's regression [N, 4] for its label."""
        by_class = bbox_pred[:, :-4].unflatten(1, (-1, 4))
        return by_class.gather(1, labels.clamp(max=by_class.shape[1] - 1).view(-1, 1, 1).expand(-1, 1, 4))[:, 0]

    def variances(self, bbox_pred: Tensor, priors: Tensor, scale: Tensor) -> Tensor:
        """In square pixels, once boxes are multiplied by `scale`."""
        return bbox_pred[..., -4:].exp() * (_sides(priors) * scale) ** 2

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
        scale = 1 / roi.new_tensor(img_meta["scale_factor"] if rescale else (1, 1)).repeat(2)
        return InstanceData(
            bboxes=kept[:, :4],
            scores=kept[:, 4],
            labels=labels,
            posteriors=every.scores[rows].roll(1, dims=1),
            variances=self.variances(bbox_pred[rows], roi[rows, 1:], scale),
        )


def _sides(boxes: Tensor) -> Tensor:
    """(w, h, w, h) for each box, at least one pixel."""
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=1).tile(2)
