"""ResNet with frozen BatchNorm folded into the convolutions."""

from typing import Any

import torch
from mmdet.models.backbones import ResNet
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck
from mmdet.registry import MODELS
from torch import Tensor, nn

from fusion_heads.compat.private import convolve


@MODELS.register_module()
class FastResNet(ResNet):
    """BatchNorm's scale and shift still learn where the config lets them."""

    def __init__(self, **resnet: Any) -> None:
        super().__init__(**resnet)
        self._plain = not (self.deep_stem or self.avg_down or self.with_cp or self.dcn or self.plugins or self.conv_cfg)
        for module in self.modules():
            if self._plain and type(module) in _FOLDED:
                module.__class__ = _FOLDED[type(module)]

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        if not self._plain:
            return super().forward(x)
        x = conv_norm(self.conv1, self.norm1, x).contiguous(memory_format=torch.channels_last)
        # Pooling commutes with ReLU, and leaves it a quarter of the work.
        x = self.maxpool(x).relu_()
        levels = []
        for index, name in enumerate(self.res_layers):
            x = getattr(self, name)(x)
            if index in self.out_indices:
                levels.append(x)
        return tuple(levels)


class _FoldedBasicBlock(BasicBlock):
    def forward(self, x: Tensor) -> Tensor:
        out = conv_norm(self.conv1, self.norm1, x).relu_()
        return conv_norm(self.conv2, self.norm2, out).add_(_shortcut(self, x)).relu_()


class _FoldedBottleneck(Bottleneck):
    def forward(self, x: Tensor) -> Tensor:
        out = conv_norm(self.conv1, self.norm1, x).relu_()
        out = conv_norm(self.conv2, self.norm2, out).relu_()
        return conv_norm(self.conv3, self.norm3, out).add_(_shortcut(self, x)).relu_()


_FOLDED = {BasicBlock: _FoldedBasicBlock, Bottleneck: _FoldedBottleneck}


def conv_norm(conv: nn.Conv2d, norm: nn.Module, x: Tensor) -> Tensor:
    """`norm(conv(x))` for a convolution without bias."""
    # Folding trades passes over the output for passes over the filters, which deep layers have more of.
    outputs = x.numel() // (conv.in_channels * conv.stride[0] * conv.stride[1]) * conv.out_channels
    if not isinstance(norm, nn.BatchNorm2d | nn.SyncBatchNorm) or norm.training or outputs < conv.weight.numel():
        return norm(conv(x))
    if norm.running_mean is None or norm.running_var is None or not norm.affine:
        return norm(conv(x))
    scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
    return convolve(conv, x, conv.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale)


def _shortcut(block: Any, x: Tensor) -> Tensor:
    return x if block.downsample is None else conv_norm(block.downsample[0], block.downsample[1], x)
