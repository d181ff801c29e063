"""Early fusion's first convolution: pretrained filters spread over any set of modalities."""

import torch
from torch import Tensor, nn

from fusion_heads.errors import InputError
from fusion_heads.models.channels import Layout

RGB: Layout = {"rgb": 3}


def first_convolution(backbone: nn.Module) -> tuple[str, nn.Conv2d]:
    for name, module in backbone.named_modules():
        if isinstance(module, nn.Conv2d):
            if module.in_channels % 3 == 0 and module.groups == 1:
                return name, module
            break
    raise InputError(
        f"model.backbone: {type(backbone).__name__} must start with a convolution over three channels. "
        "Leave in_channels out; it follows from model.streams."
    )


def colour_channels(weight: Tensor, layout: Layout) -> list[int]:
    """The input channels of a first convolution's `weight` that take the modality `rgb`."""
    names = [name for name, count in layout.items() for _ in range(count)]
    return [channel for channel in range(weight.shape[1]) if names[channel % len(names)] in RGB]


def widen(weight: Tensor, source: Layout, target: Layout, new_channels: str = "shared") -> Tensor:
    """Filters [out, C, h, w] for the `target` modalities from filters for the `source` ones.

    A modality that the source has keeps its filters. With `new_channels="shared"` a new one gets the source's
    response, and all are scaled so that a grey picture in every channel gives the activations it gave before,
    which frozen BatchNorm expects. With `"zero"` a new one starts at zero, so a trained detector starts unchanged.
    """
    out, _, height, width = weight.shape
    # A space-to-depth stem such as CSPDarknet's sees every channel several times.
    filters = weight.reshape(out, -1, sum(source.values()), height, width)
    known = dict(zip(source, filters.split(list(source.values()), dim=2), strict=True))
    kept = [name for name, count in target.items() if source.get(name) == count]
    starts_at_zero = new_channels == "zero" and bool(kept)

    parts = []
    for name, count in target.items():
        if name in kept:
            parts.append(known[name])
        elif starts_at_zero:
            parts.append(filters.new_zeros(out, filters.shape[1], count, height, width))
        elif count == filters.shape[2]:
            parts.append(filters)
        else:
            parts.append(filters.sum(dim=2, keepdim=True).expand(-1, -1, count, -1, -1) / count)
    widened = torch.cat(parts, dim=2).flatten(1, 2)
    if starts_at_zero:
        return widened
    # The source's modalities shared one response to grey, and each new one adds a whole response.
    response = len(kept) / len(source) + len(target) - len(kept)
    return widened / response
