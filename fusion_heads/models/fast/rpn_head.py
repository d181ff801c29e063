"""The RPN, whose loss reads a few hundred anchors an image and so needs a backward pass for those alone."""

from functools import lru_cache
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models.dense_heads import RPNHead
from mmdet.models.task_modules import AnchorGenerator
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor

from fusion_heads.models.engine.precision import computing_in
from fusion_heads.models.fast import targets
from fusion_heads.models.fast.boxes import clipped, constant, rows_of
from fusion_heads.models.fast.nms import nms_keep_mask
from fusion_heads.models.fast.pyramid import Pyramid
from fusion_heads.models.fast.supported import require, require_head, require_targets


@MODELS.register_module()
class FastRPNHead(RPNHead):
    """`RPNHead` with the batched methods that `FastFasterRCNN` calls."""

    def __init__(self, **head: Any) -> None:
        super().__init__(**head)
        require({"num_convs": self.num_convs == 1, "anchor_generator": type(self.prior_generator) is AnchorGenerator})
        require_head(self, sigmoid=True)
        if self.train_cfg:
            require_targets(self.assigner, self.sampler, self.train_cfg)
            require({"allowed_border": self.train_cfg.allowed_border < 0})
            require({"add_gt_as_proposals": not self.sampler.add_gt_as_proposals})

    def batch_loss(self, pyramid: Pyramid, samples: SampleList, truth: targets.Truth) -> dict[str, Tensor]:
        anchors, places, corners = _grid(self.prior_generator, pyramid.sizes, pyramid.device)
        height, width = constant([sample.pad_shape[:2] for sample in samples], pyramid.device).T[..., None]
        usable = (corners[0] < height) & (corners[1] < width)
        drawn = targets.sample(self.sampler, targets.assign(self.assigner, anchors[None], usable, truth))

        level, y, x, kind = places[drawn.index].unbind(-1)
        hidden = self._hidden_at(pyramid, level, y, x).float()
        kind = kind.view(-1, 1)
        logits = F.linear(hidden, self.rpn_cls.weight.flatten(1), self.rpn_cls.bias).gather(1, kind)[:, 0]
        deltas = F.linear(hidden, self.rpn_reg.weight.flatten(1), self.rpn_reg.bias).unflatten(1, (-1, 4))
        deltas = rows_of(deltas, kind)[:, 0]
        target_deltas = drawn.deltas(self.bbox_coder, anchors[drawn.index], truth)

        positive = drawn.positive
        # MMDetection counts at least one sample of each kind in every image.
        negative = drawn.valid & ~positive
        count = (positive.sum(1).clamp(min=1) + negative.sum(1).clamp(min=1)).sum()
        return {
            "loss_rpn_cls": self.loss_cls(logits, positive.flatten().long(), drawn.valid.flatten(), avg_factor=count),
            "loss_rpn_bbox": targets.box_loss(self.loss_bbox, deltas, target_deltas, positive, count),
        }

    @torch.no_grad()
    def propose(self, pyramid: Pyramid, samples: SampleList, cfg: Any) -> tuple[Tensor, Tensor]:
        """Each image's proposals [B, N, 4], best first, and which of them exist [B, N]."""
        anchors = _grid(self.prior_generator, pyramid.sizes, pyramid.device)[0]
        counts = [height * width * self.num_base_priors for height, width in pyramid.sizes]
        per_level = max(counts)
        if cfg.get("nms_pre", -1) > 0:
            per_level = min(cfg.nms_pre, per_level)
        candidates = []
        for features, own in zip(pyramid.levels, anchors.split(counts), strict=True):
            with computing_in(pyramid.dtype, pyramid.device):
                logits, deltas = (out.permute(0, 2, 3, 1).flatten(1) for out in self._dense(features))
            logits, index = logits.float().topk(min(per_level, len(own)))
            deltas = rows_of(deltas.unflatten(1, (-1, 4)), index).float()
            best = torch.cat([logits[..., None], own[index], deltas], dim=2)  # [B, at most per_level, 1 + 4 + 4]
            candidates.append(F.pad(best, (0, 0, 0, per_level - index.shape[1]), value=torch.nan))
        logits, priors, deltas = torch.cat(candidates, dim=1).split([1, 4, 4], dim=2)

        boxes = self.bbox_coder.decode(priors.flatten(0, 1), deltas.flatten(0, 1)).view_as(priors)
        boxes = clipped(boxes, [sample.img_shape for sample in samples])
        # NaN fails this test, be it padding or the output of a diverged model.
        valid = (boxes[..., 2:] - boxes[..., :2] > cfg.get("min_bbox_size", -1)).all(dim=2)
        kept = nms_keep_mask(boxes.view(-1, per_level, 4), valid.view(-1, per_level), cfg.nms.iou_threshold)
        logits = logits[..., 0].where(kept.view_as(valid), -torch.inf)
        logits, index = logits.topk(min(cfg.max_per_img, valid.shape[1]))
        exists = logits > -torch.inf
        return rows_of(boxes, index).where(exists[..., None], 0), exists

    def _dense(self, features: Tensor) -> tuple[Tensor, ...]:
        """`forward_single`, in one pass over the hidden map."""
        weight = torch.cat([self.rpn_cls.weight, self.rpn_reg.weight])
        bias = torch.cat([self.rpn_cls.bias, self.rpn_reg.bias])
        both = F.conv2d(self.rpn_conv(features).relu_(), weight, bias)
        return both.split([self.rpn_cls.out_channels, self.rpn_reg.out_channels], dim=1)

    def _hidden_at(self, pyramid: Pyramid, level: Tensor, y: Tensor, x: Tensor) -> Tensor:
        """The 3x3 convolution and ReLU [B * S, C] at these cells [B, S] alone."""
        image = torch.arange(len(level), device=level.device)[:, None]
        start, height, width = (value[..., None] for value in pyramid.locate(level, image))
        tap = torch.arange(9, device=level.device)
        y = y[..., None] + tap // 3 - 1
        x = x[..., None] + tap % 3 - 1
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        # A tap in the padding reads any cell, and is then set to zero.
        rows = (start + y * width + x).where(inside, 0)
        patches = pyramid.cells.index_select(0, rows.flatten()) * inside.view(-1, 1)
        filters = self.rpn_conv.weight.permute(0, 2, 3, 1).flatten(1)
        with computing_in(pyramid.dtype, pyramid.device):
            return F.linear(patches.view(level.numel(), -1), filters, self.rpn_conv.bias).relu()


@lru_cache(maxsize=4)
def _grid(generator: Any, sizes: tuple[tuple[int, int], ...], device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The anchors [N, 4], each one's (level, row, column, kind) [N, 4], and its cell's top and left [2, N]."""
    places, corners = [], []
    for level, (size, kinds) in enumerate(zip(sizes, generator.num_base_priors, strict=True)):
        own = torch.cartesian_prod(*(torch.arange(count, device=device) for count in (*size, kinds)))
        places.append(F.pad(own, (1, 0), value=level))
        stride_x, stride_y = generator.strides[level]
        corners.append(torch.stack([own[:, 0] * stride_y, own[:, 1] * stride_x]))
    return torch.cat(generator.grid_priors(sizes, device=device)), torch.cat(places), torch.cat(corners, dim=1)
