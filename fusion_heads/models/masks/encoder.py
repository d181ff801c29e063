"""The mask encoder: it moves each class's mask back onto the image, and adds what the masks say to every FPN level.

1. A small head on the finest level predicts a heat map of each class. The boxes supervise it.
2. Correlating a class's mask with its heat map gives a posterior over the mask's shift, which moves the mask back.
3. Dilated convolutions read the masks as given, the masks moved back, and how well those agree with the heat maps.

Shapes: B frames, L layers, of which K are classes, and H x W cells of half the finest level's stride.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmdet.structures import SampleList
from mmdet.structures.bbox import get_box_tensor
from torch import Tensor, nn

from fusion_heads.models.engine.precision import computing_in
from fusion_heads.models.masks.correlation import ShiftedMasks, box_heat

_GAIN = 4.0  # masks are sparse, and at 0 to 1 their filters would learn too slowly for a short schedule
_TRUE_SHARPNESS = 8.0  # of the posterior that the boxes give, which is the target of the predicted one
_PRIOR_LOGIT = -6.0  # at which the heat maps start


class Alignment(NamedTuple):
    """What the losses need from a forward pass."""

    logits: Tensor  # [B, K, H, W] of the heat maps
    masks: ShiftedMasks
    log_posterior: Tensor
    cell: int  # in pixels


class MaskEncoder(nn.Module):
    """Starts by adding nothing, so that the detector starts as it would without masks.

    Args:
        labels: The label, from 0, of the class that each layer shows, or None for a layer such as roads. With no
            boxes to learn from, such a layer is read where it lies.
        fpn_channels: The channels of every level.
        channels: The channels of its own layers.
        reach: The longest shift that it undoes, in pixels.
        dilations: Of its 3x3 convolutions after the first.
    """

    def __init__(
        self,
        labels: Sequence[int | None],
        fpn_channels: int,
        channels: int = 96,
        reach: int = 56,
        dilations: Sequence[int] = (2, 4),
    ) -> None:
        super().__init__()
        self.reach = reach
        self.class_layers = [layer for layer, label in enumerate(labels) if label is not None]
        self.labels = [label for label in labels if label is not None]
        class_count = len(self.labels)
        # Four values a cell for the masks as given and for their union, and one for what lies within reach.
        cue_count = 5 * len(labels) + 4
        if class_count:
            cue_count += 6 * class_count + 8
            # One heat map more is shared by all classes, so that a rare class's mask can be placed too.
            self.heat = nn.Sequential(
                nn.Conv2d(fpn_channels, channels, 3, padding=1),
                nn.ReLU(),
                nn.Conv2d(channels, 4 * (class_count + 1), 1),
                nn.PixelShuffle(2),
            )
            nn.init.constant_(self.heat[2].get_parameter("bias"), _PRIOR_LOGIT / 2)
            self.log_sharpness = nn.Parameter(torch.zeros(class_count, 1, 1))
        self.from_masks = nn.Conv2d(cue_count, channels, 3, padding=1)
        self.from_image = nn.Conv2d(fpn_channels, channels, 1, bias=False)
        self.context = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=d, dilation=d) for d in dilations)
        self.out = nn.Conv2d(2 * channels, fpn_channels, 1, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, levels: Sequence[Tensor], maps: Tensor) -> tuple[tuple[Tensor, ...], Alignment | None]:
        """The levels with the masks' features added. `maps` are from 0 to 1, at the size of the input."""
        finest = levels[0]
        cell = round(maps.shape[3] / finest.shape[3]) // 2
        masks = F.adaptive_avg_pool2d(maps, (2 * finest.shape[2], 2 * finest.shape[3])).contiguous()
        reach = math.ceil(self.reach / cell)
        cues = [F.pixel_unshuffle(masks, 2), F.pixel_unshuffle(masks.amax(1, keepdim=True), 2), _nearby(masks, reach)]
        alignment = None
        if self.labels:
            heat = self.heat(finest).float().contiguous()
            with computing_in(torch.float32, finest.device):
                alignment = self._aligned(heat[:, 1:] + heat[:, :1], masks[:, self.class_layers], reach, cell)
                cues += _moved_back(alignment)
        stacked = (_GAIN * torch.cat(cues, dim=1)).to(finest.dtype, memory_format=torch.channels_last)
        near = (self.from_masks(stacked) + self.from_image(finest)).relu()
        far = near
        for convolution in self.context:
            far = far + convolution(far).relu()
        added = self.out(torch.cat([near, far], dim=1))
        merged = [finest + added]
        for level in levels[1:]:
            added = F.adaptive_avg_pool2d(added, (level.shape[2], level.shape[3]))
            merged.append(level + added)
        return tuple(merged), alignment

    def loss(self, alignment: Alignment, samples: SampleList) -> dict[str, Tensor]:
        """Both targets come from the boxes, so the masks' true shift need not be known."""
        logits, masks, log_posterior, cell = alignment
        targets = torch.stack([self._target(sample.gt_instances, logits, cell) for sample in samples])
        target_area = targets.sum((2, 3))
        # Dividing by the root of the area keeps large objects from drowning small ones.
        cross_entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum((2, 3))
        heat_loss = (cross_entropy / (target_area + 64).sqrt()).sum() / (target_area + 1).sqrt().sum()

        overlaps = masks.overlaps(targets)
        true_posterior = masks.log_posterior(_TRUE_SHARPNESS * overlaps / (masks.area + 1).sqrt()).exp()
        # A mask that no shift brings onto the boxes is wrong, and teaches nothing about shifts.
        fit = (overlaps / (masks.area + 1)).amax((2, 3)).clamp(min=0)
        shift_loss = -(fit * (true_posterior * log_posterior).sum((2, 3))).sum() / fit.sum().clamp(min=1)
        return {"loss_heat": heat_loss, "loss_shift": 0.2 * shift_loss}

    def _aligned(self, logits: Tensor, class_masks: Tensor, reach: int, cell: int) -> Alignment:
        masks = ShiftedMasks(class_masks, reach)
        # Centred, so that a shift gains nothing by moving the mask out of the frame.
        overlaps = masks.overlaps(logits - logits.mean((2, 3), keepdim=True))
        # Over the root of the area, an error of one cell costs a large object about as much as a small one.
        scores = self.log_sharpness.exp() * overlaps / (masks.area + 1).sqrt()
        return Alignment(logits, masks, masks.log_posterior(scores), cell)

    def _target(self, instances: SampleList, logits: Tensor, cell: int) -> Tensor:
        boxes = get_box_tensor(instances.bboxes) / cell
        heat = box_heat(boxes, instances.labels, (max(self.labels) + 1, logits.shape[2], logits.shape[3]))
        return heat[self.labels]


def _nearby(masks: Tensor, reach: int) -> Tensor:
    """[B, L, H / 2, W / 2] the largest value of each layer within `reach` cells each way."""
    radius = math.ceil(reach / 2)
    nearby = F.max_pool2d(masks, 2).contiguous(memory_format=torch.channels_last)
    nearby = F.max_pool2d(nearby, (1, 2 * radius + 1), stride=1, padding=(0, radius))
    return F.max_pool2d(nearby, (2 * radius + 1, 1), stride=1, padding=(radius, 0))


@torch.no_grad()
def _moved_back(alignment: Alignment) -> list[Tensor]:
    """The masks moved back, the heat maps, and the masks scaled by their agreement with them, at the finest level."""
    moved = alignment.masks.moved_back(alignment.log_posterior.exp())
    heat = alignment.logits.sigmoid()
    agreement = (moved * heat).sum((2, 3), keepdim=True) / (moved.sum((2, 3), keepdim=True) + 1)
    confirmed = moved * agreement.sqrt()
    unions = torch.cat([moved.amax(1, keepdim=True), confirmed.amax(1, keepdim=True)], dim=1)
    return [
        F.pixel_unshuffle(moved, 2),
        F.pixel_unshuffle(unions, 2),
        F.avg_pool2d(heat, 2),
        F.avg_pool2d(confirmed, 2),
    ]
