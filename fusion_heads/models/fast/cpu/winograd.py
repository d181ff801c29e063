"""3x3 convolution by Winograd's F(4x4, 3x3): a quarter of the multiplications, and an error near 1e-6 in fp32.

Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", CVPR 2016.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

_TILES_AT_ONCE = 192  # so that the transformed tiles stay in the cache


class _Transforms(NamedTuple):
    filter: Tensor  # [36, 9]
    input: Tensor  # [36, 36]
    output: Tensor  # [16, 36]


def _toom_cook(dtype: torch.dtype) -> _Transforms:
    """At five points and infinity, in two dimensions."""
    points = torch.tensor([0, 1, -1, 0.5, -2], dtype=torch.float64)
    six, four, three = (torch.cat([points[:, None] ** torch.arange(n), torch.eye(n)[-1:]]) for n in (6, 4, 3))
    matrices = (three, torch.linalg.inv(six).T.contiguous(), four.T.contiguous())
    return _Transforms(*(torch.kron(matrix, matrix).to(dtype) for matrix in matrices))


_TRANSFORMS = {dtype: _toom_cook(dtype) for dtype in (torch.float32, torch.float64)}


def winograd(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`F.conv2d(inputs, weight, bias, padding=1)`, channels last."""
    return _Winograd.apply(inputs, weight, bias)


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        transforms = _TRANSFORMS[weight.dtype]
        filters = _transformed_filters(weight)
        output = _channels_last(inputs, len(weight))
        for band in _bands(inputs):
            tiles = transforms.output @ (_transformed_tiles(inputs, band) @ filters.mT).flatten(1)
            target = output[:, :, band].permute(0, 2, 3, 1)
            batch, height, width, channels = target.shape
            pixels = tiles.view(4, 4, batch, -(-height // 4), -1, channels).permute(2, 3, 0, 4, 1, 5)
            if height % 4 or width % 4:
                pixels = pixels.flatten(3, 4).flatten(1, 2)[:, :height, :width]
            torch.add(pixels, 0 if bias is None else bias, out=target.view(pixels.shape))
        return output

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, weight = ctx.saved_tensors
        batch, channels, height, width = inputs.shape
        for_inputs, for_weight, for_bias = ctx.needs_input_grad
        transforms = _TRANSFORMS[weight.dtype]
        filters = _transformed_filters(weight)
        grad_filters = torch.empty_like(filters)
        grad_padded = inputs.new_zeros(batch, 4 * -(-height // 4) + 2, 4 * -(-width // 4) + 2, channels)
        for band in _bands(inputs):
            tiles = _tiles(grad, band, margin=0)
            products = (transforms.output.T @ tiles.reshape(16, -1)).view(36, -1, len(weight))
            if for_weight:
                carried = 1 if band.start > 0 else 0  # the first band overwrites the empty tensor
                grad_filters.baddbmm_(products.mT, _transformed_tiles(inputs, band), beta=carried)
            if for_inputs:
                spread = (transforms.input.T @ (products @ filters).flatten(1)).view(6, 6, *tiles.shape[2:5], channels)
                windows = _windows(grad_padded[:, band.start : band.stop + 2], 6)
                # Neighbouring tiles share two rows and two columns, so they are added in four disjoint parts.
                for rows in (slice(4), slice(4, 6)):
                    for columns in (slice(4), slice(4, 6)):
                        windows[rows, columns].add_(spread[rows, columns])
        grad_inputs = grad_weight = grad_bias = None
        if for_inputs:
            grad_inputs = grad_padded[:, 1 : height + 1, 1 : width + 1].permute(0, 3, 1, 2)
        if for_weight:
            grad_weight = (transforms.filter.T @ grad_filters.flatten(1)).view(3, 3, -1, channels).permute(2, 3, 0, 1)
        if for_bias:
            grad_bias = grad.sum((0, 2, 3))
        return grad_inputs, grad_weight, grad_bias


def _channels_last(like: Tensor, channels: int) -> Tensor:
    shape = (len(like), channels, *like.shape[2:])
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=torch.channels_last)


def _bands(inputs: Tensor) -> Iterator[slice]:
    """Ranges of rows, in whole tiles."""
    batch, _, height, width = inputs.shape
    step = 4 * max(1, 4 * _TILES_AT_ONCE // (batch * width))
    return (slice(top, min(top + step, 4 * -(-height // 4))) for top in range(0, height, step))


def _transformed_filters(weight: Tensor) -> Tensor:
    taps = weight.permute(2, 3, 0, 1).reshape(9, -1)
    return (_TRANSFORMS[weight.dtype].filter @ taps).view(36, *weight.shape[:2])  # [36, out, in]


def _transformed_tiles(inputs: Tensor, band: slice) -> Tensor:
    tiles = _tiles(inputs, band, margin=1).reshape(36, -1)
    return (_TRANSFORMS[inputs.dtype].input @ tiles).view(36, -1, inputs.shape[1])  # [36, tiles, in]


def _tiles(maps: Tensor, band: slice, margin: int) -> Tensor:
    """The band's 4x4 tiles with a margin around each, zero outside the map."""
    height, width = maps.shape[2:]
    top, bottom = band.start - margin, band.stop + margin
    padding = (0, 0, margin, -width % 4 + margin, max(-top, 0), max(bottom - height, 0))
    pixels = maps[:, :, max(top, 0) : bottom].permute(0, 2, 3, 1)
    return _windows(F.pad(pixels, padding) if any(padding) else pixels, 4 + 2 * margin)


def _windows(pixels: Tensor, size: int) -> Tensor:
    return pixels.unfold(1, size, 4).unfold(2, size, 4).permute(4, 5, 0, 1, 2, 3)  # [size, size, B, rows, columns, C]
