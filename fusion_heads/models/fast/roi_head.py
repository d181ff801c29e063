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

from fusion_heads.models.detectors.posterior_head import PosteriorBBoxHead
from fusion_heads.models.engine.precision import computing_in
from fusion_heads.models.fast import targets
from fusion_heads.models.fast.boxes import clipped, constant, rows_of
from fusion_heads.models.fast.nms import survivors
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
        logits, regressed = self._outputs(pyramid, priors)

        labels, valid = drawn.labels(truth, head.num_classes).flatten(), drawn.valid.flatten()
        wanted, count = drawn.deltas(head.bbox_coder, priors, truth), valid.sum().clamp(min=1)
        weights = drawn.positive.view(-1, 1).expand(-1, 4).float()
        predicted = head.deltas_of(regressed, labels)
        return {
            "loss_cls": head.loss_cls(logits, labels, valid, avg_factor=count),
            "acc": 100 * ((logits.argmax(dim=1) == labels) & valid).sum() / count,
            "loss_bbox": targets.box_loss(head.loss_bbox, predicted, wanted, drawn.positive, count),
            "loss_variance": head.variance_loss(regressed, priors.flatten(0, 1), labels, wanted, weights),
        }

    def detect(
        self, pyramid: Pyramid, priors: Tensor, exists: Tensor, samples: SampleList, rescale: bool
    ) -> list[InstanceData]:
        head, cfg, batch = self.bbox_head, self.test_cfg, len(priors)
        count = max(1, int(exists.sum(dim=1).max()))
        priors, exists = priors[:, :count], exists[:, :count]
        logits, regressed = self._outputs(pyramid, priors)
        posteriors = logits.softmax(dim=1).view(batch, count, -1)
        boxes = head.bbox_coder.decode(priors.flatten(0, 1), regressed[:, :-4]).view(batch, -1, 4)
        scales = [[1 / factor for factor in (s.scale_factor if rescale else (1, 1))] * 2 for s in samples]
        scale = constant(scales, priors.device).float()[:, None]
        boxes = clipped(boxes, [sample.img_shape for sample in samples]) * scale
        boxes = boxes.view(batch, count, -1, 4).expand(-1, -1, head.num_classes, -1).transpose(1, 2).flatten(0, 1)

        scores = posteriors[..., :-1].where(exists[..., None], -torch.inf).mT.flatten(0, 1)  # [B * K, N]
        longest = max(1, int((scores > cfg.score_thr).sum(dim=1).max()))
        scores, rois = scores.topk(longest)
        boxes = rows_of(boxes, rois)
        scores = scores.where(survivors(boxes, scores > cfg.score_thr, cfg.nms.iou_threshold), -1).view(batch, -1)
        scores, index = scores.topk(min(cfg.max_per_img, scores.shape[1]))
        rois = rois.view(batch, -1).gather(1, index)
        columns = {
            "bboxes": rows_of(boxes.view(batch, -1, 4), index),
            "scores": scores,
            "labels": index // longest,
            "posteriors": rows_of(posteriors, rois).roll(1, dims=2),
            "variances": head.variances(rows_of(regressed.view(batch, count, -1), rois), rows_of(priors, rois), scale),
        }
        return [
            InstanceData(**{name: column[image, :found] for name, column in columns.items()})
            for image, found in enumerate((scores >= 0).sum(dim=1).tolist())
        ]

    def _outputs(self, pyramid: Pyramid, priors: Tensor) -> tuple[Tensor, Tensor]:
        """The box head's outputs, a row for each of `priors` [B, N, 4]."""
        extractor, boxes = self.bbox_roi_extractor, priors.flatten(0, 1)
        level = extractor.map_roi_levels(F.pad(boxes, (1, 0)), extractor.num_inputs)
        scale = constant([layer.spatial_scale for layer in extractor.roi_layers], boxes.device)[level]
        image = torch.arange(len(boxes), device=boxes.device) // priors.shape[1]
        layer = extractor.roi_layers[0]
        pooled = roi_align(pyramid, boxes * scale[:, None], level, image, layer.output_size, layer.sampling_ratio)
        with computing_in(pyramid.dtype, pyramid.device):
            return self.bbox_head(pooled)
