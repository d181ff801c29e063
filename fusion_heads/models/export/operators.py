"""The steps of a detector that tracing cannot follow, written so that the graph serves any frame size."""

from typing import Any

import torch
import torchvision
from torch import Tensor

DROPPED = -1.0  # the score of a candidate that NMS must not keep


def size_of(tensor: Tensor, *dims: int) -> Tensor:
    """The lengths of `dims`. While tracing, they are nodes of the graph and not constants."""
    lengths: list[Any] = [tensor.shape[dim] for dim in dims]
    return torch.stack(lengths)


def sigmoid(logits: Tensor) -> Tensor:
    """onnxruntime's own is exact to 1e-7 and no finer, which scrambles the order of weak candidates."""
    return 1 / (1 + (-logits).exp())


def best(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The highest of `scores` [N] and their indices: `count` of them, or all if there are fewer or it is not over 0."""
    if count <= 0:
        return scores, torch.arange(scores.shape[0])
    limit: Any = torch.minimum(size_of(scores, 0)[0], torch.tensor(count))
    return scores.topk(limit)


def nms(boxes: Tensor, scores: Tensor, groups: Tensor, iou_threshold: float, count: int) -> Tensor:
    """Indices of at most `count` boxes that NMS keeps within `groups`, best first."""
    # As in mmcv, each group is moved to a place of its own.
    apart = boxes + groups[:, None].float() * (boxes.max() - boxes.min().clamp(max=0) + 1)
    return _NMS.apply(apart[None], scores[None, None], count, iou_threshold)[:, 2]


def roi_align(features: Tensor, boxes: Tensor, layer: Any) -> Tensor:
    """What mmcv's `RoIAlign` `layer` gives for `boxes` [N, 4] in the one image of `features`."""
    images = torch.zeros_like(boxes[:, 0], dtype=torch.long)
    settings = (*layer.output_size, layer.spatial_scale, layer.sampling_ratio, layer.aligned)
    return _RoIAlign.apply(features, boxes, images, *settings)


class _NMS(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, boxes: Tensor, scores: Tensor, count: int, iou_threshold: float) -> Tensor:
        kept = torchvision.ops.nms(boxes[0], scores[0, 0], iou_threshold)[:count]
        return torch.stack([torch.zeros_like(kept), torch.zeros_like(kept), kept], dim=1)

    @staticmethod
    def symbolic(graph: Any, boxes: Any, scores: Any, count: int, iou_threshold: float) -> Any:
        limits = [graph.op("Constant", value_t=torch.tensor([value])) for value in (count, iou_threshold, DROPPED)]
        return graph.op("NonMaxSuppression", boxes, scores, *limits)


class _RoIAlign(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, features: Tensor, boxes: Tensor, images: Tensor, *settings: Any) -> Tensor:
        height, width, scale, sampling_ratio, aligned = settings
        return torchvision.ops.roi_align(features, [boxes], (height, width), scale, sampling_ratio, aligned)

    @staticmethod
    def symbolic(graph: Any, features: Any, boxes: Any, images: Any, *settings: Any) -> Any:
        height, width, scale, sampling_ratio, aligned = settings
        return graph.op(
            "RoiAlign",
            features,
            boxes,
            images,
            output_height_i=height,
            output_width_i=width,
            spatial_scale_f=scale,
            sampling_ratio_i=sampling_ratio,
            coordinate_transformation_mode_s="half_pixel" if aligned else "output_half_pixel",
        )
