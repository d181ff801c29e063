"""A box head whose detections keep what late fusion needs: the class posterior and the box's variance.

Shapes: N RoIs, K classes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from mmdet.models.layers import multiclass_nms
from mmdet.models.roi_heads import Shared2FCBBoxHead
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn

from fusion_heads.models.engine.precision import computing_in

_START = -4.6  # log of the starting variance: an error of a tenth of the RoI


class Regression(NamedTuple):
    """The head's two outputs about each box. MMDetection's RoI heads hand it back to the head unopened."""

    deltas: Tensor  # [N, 4 * K], or [N, 4] for all classes alike: what the stock head calls bbox_pred
    log_variances: Tensor  # [N, 4] of x1, y1, x2 and y2, relative to the RoI's size

    def deltas_for(self, labels: Tensor) -> Tensor:
        """Each RoI's deltas [N, 4] for its label."""
        by_class = self.deltas.unflatten(1, (-1, 4))
        index = labels.clamp(max=by_class.shape[1] - 1)
        return by_class.gather(1, index.view(-1, 1, 1).expand(-1, 1, 4))[:, 0]


@MODELS.register_module()
class PosteriorBBoxHead(Shared2FCBBoxHead):
    """`Shared2FCBBoxHead` with `posteriors` [N, 1 + K] (background first) and `variances` [N, 4] in its results.

    The variance of each box side is learned by Gaussian likelihood from detached features, so the rest of the
    detector trains as it would without it.
    """

    def __init__(self, **head: Any) -> None:
        super().__init__(**head)
        self.fc_var = nn.Linear(self.reg_last_dim, 4)
        nn.init.zeros_(self.fc_var.weight)
        nn.init.zeros_(self.fc_var.bias)

    def forward(self, x: Tensor) -> tuple[Tensor, Regression]:
        x = x.flatten(1)
        for fc in self.shared_fcs:
            x = self.relu(fc(x))
        with computing_in(torch.float32, x.device):  # in 16 bits, many scores would tie
            x = x.float()
            log_variances = (self.fc_var(x.detach()) + _START).clamp(-12, 4)
            return self.fc_cls(x), Regression(self.fc_reg(x), log_variances)

    def bbox_pred_split(self, regression: Regression, counts: Sequence[int]) -> list[Regression]:
        """Each image's RoIs. MMDetection calls this for a head whose regression is more than one tensor."""
        pairs = zip(regression.deltas.split(counts), regression.log_variances.split(counts), strict=True)
        return [Regression(*pair) for pair in pairs]

    def loss(
        self,
        cls_score: Tensor,
        bbox_pred: Regression,
        rois: Tensor,
        labels: Tensor,
        label_weights: Tensor,
        bbox_targets: Tensor,
        bbox_weights: Tensor,
        reduction_override: str | None = None,
    ) -> dict[str, Tensor]:
        targets = (labels, label_weights, bbox_targets, bbox_weights)
        losses = super().loss(cls_score, bbox_pred.deltas, rois, *targets, reduction_override)
        losses["loss_variance"] = self.variance_loss(bbox_pred, rois[:, 1:], labels, bbox_targets, bbox_weights)
        return losses

    def variance_loss(
        self, regression: Regression, priors: Tensor, labels: Tensor, targets: Tensor, weights: Tensor
    ) -> Tensor:
        with torch.no_grad():
            truth = targets if self.reg_decoded_bbox else self.bbox_coder.decode(priors, targets)
            predicted = self.bbox_coder.decode(priors, regression.deltas_for(labels))
            error = (predicted - truth) / _sides(priors)
        log_variances = regression.log_variances
        negative_log_likelihood = 0.5 * (error**2 * torch.exp(-log_variances) + log_variances - _START)
        return 0.1 * (negative_log_likelihood * weights).sum() / weights.sum().clamp(min=1)

    def _predict_by_feat_single(
        self,
        roi: Tensor,
        cls_score: Tensor,
        bbox_pred: Regression,
        img_meta: dict[str, Any],
        rescale: bool = False,
        rcnn_test_cfg: ConfigDict | None = None,
    ) -> InstanceData:
        needs_nms = rcnn_test_cfg is not None and len(roi) > 0
        # The stock NMS does not say which RoIs it kept, so it is left out here and run below.
        stock_cfg = None if needs_nms else rcnn_test_cfg
        candidates = super()._predict_by_feat_single(roi, cls_score, bbox_pred.deltas, img_meta, rescale, stock_cfg)
        if rcnn_test_cfg is None or not needs_nms:
            return candidates
        limits = (rcnn_test_cfg.score_thr, rcnn_test_cfg.nms, rcnn_test_cfg.max_per_img)
        kept, labels, flat_index = multiclass_nms(candidates.bboxes, candidates.scores, *limits, return_inds=True)
        rows = flat_index // self.num_classes
        scale = 1 / roi.new_tensor(img_meta["scale_factor"] if rescale else (1, 1)).repeat(2)
        return InstanceData(
            bboxes=kept[:, :4],
            scores=kept[:, 4],
            labels=labels,
            posteriors=candidates.scores[rows].roll(1, dims=1),
            variances=pixel_variances(bbox_pred.log_variances[rows], roi[rows, 1:], scale),
        )


def pixel_variances(log_variances: Tensor, priors: Tensor, scale: Tensor) -> Tensor:
    """In square pixels, once boxes are multiplied by `scale`."""
    return log_variances.exp() * (_sides(priors) * scale) ** 2


def _sides(boxes: Tensor) -> Tensor:
    """(w, h, w, h) for each box, at least one pixel."""
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=1).tile(2)
