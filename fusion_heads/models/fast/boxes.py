"""IoU and clipping of batches of boxes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def constant(values: Sequence[Any], device: torch.device) -> Tensor:
    """Numbers from the host, on the device. `torch.tensor(..., device=)` would wait for all queued work."""
    return torch.tensor(values).to(device, non_blocking=True)


def chunk_size(size: int, device: torch.device) -> int:
    """How many items of `size` numbers to handle together: what a CPU's cache holds, or enough to fill a GPU."""
    budget = 2**18 if device.type == "cpu" else 2**25
    return max(1, budget // max(size, 1))


def box_iou(boxes: Tensor, priors: Tensor, over_prior: bool = False) -> Tensor:
    """IoU [B, G, N] of `boxes` [B, G, 4] and `priors` [B or 1, N, 4], or the intersection over each prior's area.

    It rounds exactly as MMDetection's does, because the assigner compares IoUs for equality.
    """
    ax1, ay1, ax2, ay2 = boxes[..., None].unbind(2)
    bx1, by1, bx2, by2 = priors.mT.contiguous()[:, None].unbind(2)
    intersection = torch.minimum(ax2, bx2).sub_(torch.maximum(ax1, bx1)).clamp_(min=0)
    intersection *= torch.minimum(ay2, by2).sub_(torch.maximum(ay1, by1)).clamp_(min=0)
    divisor = (bx2 - bx1) * (by2 - by1)
    if not over_prior:
        divisor = ((ax2 - ax1) * (ay2 - ay1) + divisor).sub_(intersection)
    return intersection.div_(divisor.clamp_(min=1e-6))


def clipped(boxes: Tensor, shapes: Sequence[tuple[int, int]]) -> Tensor:
    """`boxes` [B, N, 4] inside each image's (height, width)."""
    limits = constant([[float(width), float(height)] * 2 for height, width in shapes], boxes.device)
    return torch.minimum(boxes.clamp(min=0), limits[:, None])


def rows_of(values: Tensor, index: Tensor) -> Tensor:
    """`values[b, index[b]]` for each b, from [B or 1, N, D] and [B, S]."""
    return values.expand(len(index), -1, -1).gather(1, index[..., None].expand(-1, -1, values.shape[2]))
