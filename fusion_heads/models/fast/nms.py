"""Greedy non-maximum suppression in many groups of boxes at once."""

import torch
import torchvision
from torch import Tensor

from fusion_heads.models.fast.boxes import at_once, overlaps

_ROUNDS_PER_CHECK = 8


def survivors(boxes: Tensor, valid: Tensor, threshold: float) -> Tensor:
    """Which valid boxes [groups, N, 4], best first, no better survivor overlaps by more than `threshold`."""
    return (by_library if boxes.is_cpu else by_iteration)(boxes, valid, threshold)


def by_library(boxes: Tensor, valid: Tensor, threshold: float) -> Tensor:
    kept = torch.zeros_like(valid)
    for group in valid.any(dim=1).nonzero()[:, 0].tolist():
        index = valid[group].nonzero()[:, 0]
        kept[group, index[torchvision.ops.nms(boxes[group, index], -index.to(boxes.dtype), threshold)]] = True
    return kept


def by_iteration(boxes: Tensor, valid: Tensor, threshold: float) -> Tensor:
    """The greedy result is the one fixed point of "kept unless a better kept box overlaps" (Cluster-NMS).

    The library's CUDA kernel would take one call, and one wait, for each group.
    """
    parts = boxes.split(at_once(boxes.shape[1] ** 2, boxes.device))
    beats = torch.cat([overlaps(part, part) > threshold for part in parts]).triu_(1)  # [groups, N, N]
    kept = valid
    while True:
        for _ in range(_ROUNDS_PER_CHECK):
            before, kept = kept, valid & ~(beats & kept[..., None]).any(dim=1)
        if torch.equal(before, kept):
            return kept
