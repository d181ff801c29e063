"""The learning rate of the layers that fusion adds.

They live inside the backbone, and `paramwise_cfg.custom_keys` matches by substring. So the low rate that protects a
pretrained backbone would also hold back a merge operator, and the first filters of a new sensor.
"""

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from fusion_heads.models.backbones.multi_stream import FusionBackbone

# In a parameter group, so that a resumed run keeps the rates that it began with.
_PRETRAINED_RATE = "pretrained_lr_mult"


def give_new_layers_the_full_rate(optimizer: Optimizer, model: nn.Module, custom_keys: Collection[str]) -> None:
    """Undo, for new layers, the `lr_mult` of a key that names the whole backbone. A narrower key still holds."""
    groups = {group["params"][0]: group for group in optimizer.param_groups if len(group["params"]) == 1}
    for prefix, backbone in model.named_modules():
        if not isinstance(backbone, FusionBackbone) or backbone.new_layer_rate != "full":
            continue
        for name, pretrained_channels in backbone.new_parameters().items():
            parameter = backbone.get_parameter(name)
            key = max((key for key in custom_keys if key in f"{prefix}.{name}"), key=len, default=None)
            if key is None or key not in f"{prefix}." or parameter not in groups:
                continue
            group = groups[parameter]
            if pretrained_channels:
                group[_PRETRAINED_RATE] = group["lr"] / optimizer.defaults["lr"]
                _SlowChannels(optimizer, parameter, pretrained_channels)
            group["lr"] = optimizer.defaults["lr"]


class _SlowChannels:
    """Keeps the pretrained input channels of a widened convolution at the backbone's rate.

    An optimiser has one rate for a whole tensor. Its step is proportional to that rate, so to shorten the step of some
    channels is to give them a lower one.
    """

    def __init__(self, optimizer: Optimizer, weight: Tensor, channels: list[int]) -> None:
        self.weight = weight
        self.channels = torch.tensor(channels, device=weight.device)
        optimizer.register_step_pre_hook(self._remember)
        optimizer.register_step_post_hook(self._shorten)

    def _remember(self, optimizer: Optimizer, *step_arguments: Any) -> None:
        self.before = self.weight.detach()[:, self.channels]

    def _shorten(self, optimizer: Optimizer, *step_arguments: Any) -> None:
        group = next(group for group in optimizer.param_groups if group["params"][0] is self.weight)
        if _PRETRAINED_RATE in group:
            weight = self.weight.detach()
            weight[:, self.channels] = self.before.lerp(weight[:, self.channels], group[_PRETRAINED_RATE])
