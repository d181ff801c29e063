"""Middle fusion's operators, which turn each level's features from several streams into one."""

import torch
from mmdet.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class ConcatMerge(nn.Module):
    """Concatenates `streams` maps of `channels` each and projects them back to `channels`, for any neck.

    The projection starts as the mean of the streams, so that a pretrained neck meets features it knows.
    """

    def __init__(self, channels: int, streams: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(channels * streams, channels, 1, bias=False)
        self.project.weight.data = torch.eye(channels).repeat(1, streams)[..., None, None] / streams

    def forward(self, features: list[Tensor]) -> Tensor:
        return self.project(torch.cat(features, dim=1))
