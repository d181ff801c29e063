"""Choosing how a CPU computes each convolution. On a GPU, cuDNN makes that choice."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fusion_heads.compat.private import autocast_is_on
from fusion_heads.models.fast.cpu.winograd import winograd


class FastConv2d(nn.Conv2d):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        shape = (self.kernel_size, self.padding, self.dilation, self.groups, self.padding_mode)
        if input.is_cpu and shape == ((3, 3), (1, 1), (1, 1), 1, "zeros"):
            pixels = input.numel() // (self.in_channels * self.stride[0] * self.stride[1])
            # On a small map the library spends much of its time reordering the filters and their gradient.
            if pixels <= 3 * self.out_channels:
                return as_product(input, weight, bias, self.stride)
            # Winograd is too inexact for 16 bits, and with few channels its transforms cost what it saves.
            fp32 = input.dtype == torch.float32 and not autocast_is_on()
            if fp32 and self.stride == (1, 1) and min(weight.shape[:2]) >= 96:
                return winograd(input, weight, bias)
        elif input.is_cpu and self.in_channels > 4 and self.kernel_size[0] > 3 and self.groups == 1:
            # A stem over class maps, most of which are empty in any one frame.
            used = input.count_nonzero(dim=(0, 2, 3)) > 0
            if not input.requires_grad and 0 < used.sum() < self.in_channels:
                input, weight = (x[:, used].contiguous(memory_format=torch.channels_last) for x in (input, weight))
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
