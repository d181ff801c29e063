"""The second stage, for a whole batch."""

from typing import Any

import torch
import torch.nn.functional as F
from mmcv.ops import RoIAlign
from mmdet.models.roi_heads import SingleRoIExtractor, StandardRoIHead
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmengine.structures import InstanceData
from torch import Tensor

from fusion_heads.models.detectors.posterior_head import PosteriorBBoxHead, Regression, pixel_variances
from fusion_heads.models.engine.precision import computing_in
from fusion_heads.models.fast import targets
from fusion_heads.models.fast.boxes import clipped, constant, rows_of
from fusion_heads.models.fast.nms import nms_keep_mask
from fusion_heads.models.fast.pyramid import Pyramid
from fusion_heads.models.fast.roi_align import roi_align
from fusion_heads.models.fast.supported import require, require_head, require_nms, require_targets


@MODELS.register_module()
class FastRoIHead(StandardRoIHead):
    """`StandardRoIHead` with the batched methods that `FastFasterRCNN` calls."""

    def __init__(self, **head: Any) -> None:
        super().__init__(**head)
        require({"bbox_roi_extractor": type(self.bbox_roi_extractor) is SingleRoIExtractor})
        layer = self.bbox_roi_extractor.roi_layers[0]
        require(
            {
                "roi_layer": type(layer) is RoIAlign and layer.aligned and layer.pool_mode == "avg",
                "bbox_head": type(self.bbox_head) is PosteriorBBoxHead,
                "mask_head or shared_head": not (self.with_mask or self.with_shared_head),
            }
        )
        require_head(self.bbox_head, sigmoid=False)
        require_nms(self.test_cfg)
        if self.train_cfg:
            require_targets(self.bbox_assigner, self.bbox_sampler, self.train_cfg)

    def batch_loss(self, pyramid: Pyramid, priors: Tensor, exists: Tensor, truth: targets.Truth) -> dict[str, Tensor]:
        head = self.bbox_head
        assigned = targets.assign(self.bbox_assigner, priors, exists, truth)
        if self.bbox_sampler.add_gt_as_proposals:
            own = torch.arange(1, truth.labels.shape[1] + 1, device=priors.device)
            assigned = torch.cat([own.where(truth.labels >= 0, targets.IGNORED), assigned], dim=1)
            priors = torch.cat([truth.boxes, priors], dim=1)
        drawn = targets.sample(self.bbox_sampler, assigned)
        priors = rows_of(priors, drawn.index)
        logits, regression = self._outputs(pyramid, priors)

        labels = drawn.labels(truth, head.num_classes).flatten()
        valid = drawn.valid.flatten()
        count = valid.sum().clamp(min=1)
        target_deltas = drawn.deltas(head.bbox_coder, priors, truth)
        weights = drawn.positive.view(-1, 1).expand(-1, 4).float()
        deltas = regression.deltas_for(labels)
        return {
            "loss_cls": head.loss_cls(logits, labels, valid, avg_factor=count),
            "acc": 100 * ((logits.argmax(dim=1) == labels) & valid).sum() / count,
            "loss_bbox": targets.box_loss(head.loss_bbox, deltas, target_deltas, drawn.positive, count),
            "loss_variance": head.variance_loss(regression, priors.flatten(0, 1), labels, target_deltas, weights),
        }

    def detect(
        self, pyramid: Pyramid, priors: Tensor, exists: Tensor, samples: SampleList, rescale: bool
    ) -> list[InstanceData]:
        """Each image's detections, best first, from its proposals `priors` [B, N, 4]."""
        head, cfg = self.bbox_head, self.test_cfg
        batch = len(priors)
        count = max(1, int(exists.sum(dim=1).max()))
        priors, exists = priors[:, :count], exists[:, :count]
        logits, regression = self._outputs(pyramid, priors)
        posteriors = logits.softmax(dim=1).view(batch, count, -1)
        scale = _to_output_scale(samples, rescale, priors.device)
        boxes = head.bbox_coder.decode(priors.flatten(0, 1), regression.deltas).view(batch, -1, 4)
        boxes = clipped(boxes, [sample.img_shape for sample in samples]) * scale

        # NMS runs in a group for each image and class.
        boxes = boxes.view(batch, count, -1, 4).expand(-1, -1, head.num_classes, -1)
        boxes = boxes.transpose(1, 2).flatten(0, 1)  # [B * K, N, 4]
        scores = posteriors[..., :-1].where(exists[..., None], -torch.inf).mT.flatten(0, 1)  # [B * K, N]
        group_size = max(1, int((scores > cfg.score_thr).sum(dim=1).max()))
        scores, rois = scores.topk(group_size)
        boxes = rows_of(boxes, rois)
        kept = nms_keep_mask(boxes, scores > cfg.score_thr, cfg.nms.iou_threshold)

        # Then each image keeps its best, over all classes.
        scores = scores.where(kept, -1).view(batch, -1)
        scores, index = scores.topk(min(cfg.max_per_img, scores.shape[1]))
        rois = rois.view(batch, -1).gather(1, index)
        log_variances = rows_of(regression.log_variances.view(batch, count, 4), rois)
        columns = {
            "bboxes": rows_of(boxes.view(batch, -1, 4), index),
            "scores": scores,
            "labels": index // group_size,
            "posteriors": rows_of(posteriors, rois).roll(1, dims=2),
            "variances": pixel_variances(log_variances, rows_of(priors, rois), scale),
        }
        lengths = (scores >= 0).sum(dim=1).tolist()
        return [
            InstanceData(**{name: column[image, :length] for name, column in columns.items()})
            for image, length in enumerate(lengths)
        ]

    def _outputs(self, pyramid: Pyramid, priors: Tensor) -> tuple[Tensor, Regression]:
        """The box head's outputs, a row for each of `priors` [B, N, 4]."""
        extractor = self.bbox_roi_extractor
        boxes = priors.flatten(0, 1)
        level = extractor.map_roi_levels(F.pad(boxes, (1, 0)), extractor.num_inputs)
        scale = constant([layer.spatial_scale for layer in extractor.roi_layers], boxes.device)[level]
        image = torch.arange(len(boxes), device=boxes.device) // priors.shape[1]
        layer = extractor.roi_layers[0]
        pooled = roi_align(pyramid, boxes * scale[:, None], level, image, layer.output_size, layer.sampling_ratio)
        with computing_in(pyramid.dtype, pyramid.device):
            return self.bbox_head(pooled)


def _to_output_scale(samples: SampleList, rescale: bool, device: torch.device) -> Tensor:
    """[B, 1, 4] what each image's boxes are multiplied by. With `rescale`, that undoes the pipeline's resizing."""
    factors = [sample.scale_factor if rescale else (1, 1) for sample in samples]
    return constant([[1 / x, 1 / y] * 2 for x, y in factors], device).float()[:, None]
