"""Greedy non-maximum suppression in many groups of boxes at once."""

import torch
import torchvision
from torch import Tensor

from fusion_heads.models.fast.boxes import box_iou, chunk_size

_ROUNDS_PER_CHECK = 8


def nms_keep_mask(boxes: Tensor, valid: Tensor, threshold: float) -> Tensor:
    """Which valid boxes [groups, N, 4], best first, no better kept box overlaps by more than `threshold`."""
    if boxes.is_cpu:
        return by_library(boxes, valid, threshold)
    return by_iteration(boxes, valid, threshold)


def by_library(boxes: Tensor, valid: Tensor, threshold: float) -> Tensor:
    kept = torch.zeros_like(valid)
    for group in valid.any(dim=1).nonzero()[:, 0].tolist():
        index = valid[group].nonzero()[:, 0]
        scores = -index.to(boxes.dtype)  # the boxes are in order already
        kept[group, index[torchvision.ops.nms(boxes[group, index], scores, threshold)]] = True
    return kept


def by_iteration(boxes: Tensor, valid: Tensor, threshold: float) -> Tensor:
    """The greedy result is the one fixed point of "kept unless a better kept box overlaps" (Cluster-NMS).

    The library's CUDA kernel would take one call, and one wait, for each group.
    """
    chunks = boxes.split(chunk_size(boxes.shape[1] ** 2, boxes.device))
    beats = torch.cat([box_iou(chunk, chunk) > threshold for chunk in chunks]).triu_(1)  # [groups, N, N]
    kept = valid
    while True:
        for _ in range(_ROUNDS_PER_CHECK):
            before = kept
            kept = valid & ~(beats & before[..., None]).any(dim=1)
        if torch.equal(before, kept):
            return kept
