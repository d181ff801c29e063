"""RoIAlign as a sparse matrix: each bin is a weighted sum of a small rectangle of cells."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from fusion_heads.models.fast.pyramid import Pyramid


def roi_align(
    pyramid: Pyramid, boxes: Tensor, level: Tensor, image: Tensor, size: tuple[int, int], sampling_ratio: int
) -> Tensor:
    """Aligned average pooling [R, C, *size] of `boxes` [R, 4], given in cells of each one's `level`."""
    start, height, width = pyramid.locate(level, image)
    x1, y1, x2, y2 = (boxes - 0.5).unbind(1)
    top, rows, row_weights = _axis(y1, y2, height, size[0], sampling_ratio)
    left, columns, column_weights = _axis(x1, x2, width, size[1], sampling_ratio)

    # First a line for each row of cells of each bin, then an entry for each cell of each line.
    shape = (len(boxes), *size)
    row_slots = torch.arange(0, row_weights.numel(), row_weights.shape[2], device=boxes.device).view_as(top)
    column_slots = torch.arange(0, column_weights.numel(), column_weights.shape[2], device=boxes.device).view_as(left)
    corner = (start[:, None] + top * width[:, None])[:, :, None] + left[:, None]
    fields = (corner, width[:, None, None], row_slots[:, :, None], column_slots[:, None], columns[:, None])
    bins, row = _ragged(rows[:, :, None].expand(shape).flatten().int())
    corner, stride, row_slot, column_slot, length = (
        field.int().expand(shape).flatten().index_select(0, bins) for field in fields
    )
    lines, column = _ragged(length)
    cells = (corner + row * stride).index_select(0, lines) + column
    weights = row_weights.flatten().index_select(0, row_slot + row).index_select(0, lines)
    weights *= column_weights.flatten().index_select(0, column_slot.index_select(0, lines) + column)

    counts = (rows[:, :, None] * columns[:, None]).flatten()
    offsets = (counts.cumsum(0) - counts).int()
    pooled = _SparseProduct.apply(pyramid.cells, cells, weights.to(pyramid.dtype), offsets, counts)
    return pooled.view(*shape, -1).permute(0, 3, 1, 2)


def _axis(low: Tensor, high: Tensor, extent: Tensor, bins: int, sampling_ratio: int) -> tuple[Tensor, Tensor, Tensor]:
    """Along one axis: each bin's first cell and number of cells [R, bins], and their weights [R, bins, cells]."""
    step = ((high - low) / bins)[:, None, None]
    last = (extent - 1)[:, None, None]
    points = step.ceil() if sampling_ratio <= 0 else torch.full_like(step, sampling_ratio)
    widest = max(1, int(step.max().ceil()))
    number = torch.arange(sampling_ratio if sampling_ratio > 0 else widest, device=low.device)
    bin_start = low[:, None, None] + torch.arange(bins, device=low.device)[:, None] * step
    at = bin_start + (torch.minimum(number, points - 1) + 0.5) * step / points.clamp(min=1)  # [R, bins, points]
    share = ((number < points) & (at >= -1) & (at <= last + 1)) / points.clamp(min=1)

    at = torch.minimum(at.clamp(min=0), last)
    below, above = at.floor().long(), at.ceil().long()
    first = below[..., :1]
    weights = at.new_zeros(len(low), bins, widest + 2)
    weights.scatter_add_(2, below - first, share * (1 - at + below))
    weights.scatter_add_(2, above - first, share * (at - below))
    return first[..., 0], above[..., -1] - first[..., 0] + 1, weights


def _ragged(counts: Tensor) -> tuple[Tensor, Tensor]:
    """For counts (2, 1, 3): the owners (0, 0, 1, 2, 2, 2) and the places (0, 1, 0, 0, 1, 2)."""
    owner = torch.repeat_interleave(counts)
    starts = counts.cumsum(0, dtype=counts.dtype) - counts
    return owner, torch.arange(len(owner), dtype=counts.dtype, device=counts.device) - starts.index_select(0, owner)


class _SparseProduct(torch.autograd.Function):
    """`embedding_bag`, whose gradient is another `embedding_bag` with the entries sorted by cell: no atomic adds."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, cells: Tensor, weights: Tensor, offsets: Tensor, counts: Tensor) -> Tensor:
        ctx.save_for_backward(cells, weights, counts)
        ctx.cell_count = len(features)
        return F.embedding_bag(cells, features.detach(), offsets, mode="sum", per_sample_weights=weights)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        cells, weights, counts = ctx.saved_tensors
        cells, order = cells.sort(stable=True)
        bins = torch.repeat_interleave(counts.int(), output_size=len(cells)).index_select(0, order)
        every = torch.arange(ctx.cell_count, dtype=cells.dtype, device=cells.device)
        offsets = torch.searchsorted(cells, every, out_int32=True)
        weights = weights.index_select(0, order)
        summed = F.embedding_bag(bins, grad.detach().contiguous(), offsets, mode="sum", per_sample_weights=weights)
        return summed, None, None, None, None
