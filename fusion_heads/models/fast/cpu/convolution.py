"""Choosing how a CPU computes each convolution. On a GPU, cuDNN makes that choice."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fusion_heads.compat.private import autocast_is_on
from fusion_heads.models.fast.cpu.winograd import winograd

_VECTOR_WIDTH = 16  # the most fp32 channels that oneDNN takes as one block
_WINOGRAD_CHANNELS = 96  # with fewer, its transforms cost what it saves


class FastConv2d(nn.Conv2d):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if not input.is_cpu or self.groups != 1:
            return super()._conv_forward(input, weight, bias)
        shape = (self.kernel_size, self.padding, self.dilation, self.padding_mode)
        if shape == ((3, 3), (1, 1), (1, 1), "zeros"):
            pixels = input.numel() // (self.in_channels * self.stride[0] * self.stride[1])
            # On a small map the library spends much of its time reordering the filters and their gradient.
            if pixels <= 3 * self.out_channels:
                return as_product(input, weight, bias, self.stride)
            is_exact_enough = input.dtype in (torch.float32, torch.float64) and not autocast_is_on()
            if is_exact_enough and self.stride == (1, 1) and min(weight.shape[:2]) >= _WINOGRAD_CHANNELS:
                return winograd(input, weight, bias)
        elif shape[:2] == ((1, 1), (0, 0)) and self.stride != (1, 1) and self.in_channels < _VECTOR_WIDTH:
            # With less than one block of channels, oneDNN's strided backward pass overruns its buffer on AVX2, and
            # then hangs or crashes. So the pixels are picked here.
            picked = input[..., :: self.stride[0], :: self.stride[1]]
            return F.conv2d(picked.contiguous(memory_format=torch.channels_last), weight, bias)
        elif self.kernel_size[0] > 3 and self.in_channels > 4 and not input.requires_grad:
            input, weight = _without_empty_channels(input, weight)
        return super()._conv_forward(input, weight, bias)


def use_fast_convolutions(model: nn.Module) -> None:
    """Give every plain convolution this forward pass, and its filters the channels-last order."""
    for module in model.modules():
        if type(module) is nn.Conv2d:
            module.__class__ = FastConv2d
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)


def as_product(inputs: Tensor, weight: Tensor, bias: Tensor | None, stride: tuple[int, ...]) -> Tensor:
    """`F.conv2d(inputs, weight, bias, stride, padding=1)` as one matrix product of patches and filters."""
    padded = F.pad(inputs.permute(0, 2, 3, 1), (0, 0, 1, 1, 1, 1))
    cells = torch.arange(padded[..., 0].numel(), device=inputs.device).view(padded.shape[:3])
    cells = cells.unfold(1, 3, stride[0]).unfold(2, 3, stride[1])
    patches = padded.flatten(0, 2).index_select(0, cells.flatten()).view(*cells.shape[:3], -1)
    return F.linear(patches, weight.permute(0, 2, 3, 1).flatten(1), bias).permute(0, 3, 1, 2)


def _without_empty_channels(inputs: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    """For a stem over class maps, most of which are empty in any one frame."""
    used = inputs.count_nonzero(dim=(0, 2, 3)) > 0
    if used.all() or not used.any():
        return inputs, weight
    return (
        inputs[:, used].contiguous(memory_format=torch.channels_last),
        weight[:, used].contiguous(memory_format=torch.channels_last),
    )
