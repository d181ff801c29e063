"""Middle fusion's operators. Each is built with `channels` and `streams`, and turns a list of maps into one map.

All start as the mean of the streams, so that pretrained layers after them meet features that they know.
"""

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class ConcatMerge(nn.Module):
    """Concatenates the maps and projects them back to `channels`."""

    def __init__(self, channels: int, streams: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(channels * streams, channels, 1, bias=False)
        self.load_state_dict(self.mean_of([True] * streams))

    def mean_of(self, heard: list[bool]) -> dict[str, Tensor]:
        """The state in which it gives the mean of these streams, and ignores the others."""
        shares = torch.tensor([heard]) / sum(heard)
        return {"project.weight": torch.kron(shares, torch.eye(self.project.out_channels))[..., None, None]}

    @torch.no_grad()
    def tell_apart(self, twins: list[int]) -> None:
        """Give these equal streams random parts of their joint share in each channel, which keeps the output.

        With equal shares they would get equal gradients, and stay one backbone.
        """
        channels = self.project.out_channels
        weight, parts = self.project.weight.view(channels, -1, channels), torch.rand(channels, len(twins), 1)
        weight[:, twins] = weight[:, twins].sum(1, keepdim=True) * parts / parts.sum(1, keepdim=True)

    def forward(self, features: list[Tensor]) -> Tensor:
        return self.project(torch.cat(features, dim=1))


@MODELS.register_module()
class SumMerge(nn.Module):
    """The sum, over the number of streams. It learns nothing."""

    def __init__(self, channels: int, streams: int) -> None:
        super().__init__()

    def forward(self, features: list[Tensor]) -> Tensor:
        return sum(features[1:], features[0]) / len(features)


@MODELS.register_module()
class GateMerge(nn.Module):
    """A weighted mean, whose weights a small network chooses for each cell and channel from all the streams."""

    def __init__(self, channels: int, streams: int, hidden: int = 64) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Conv2d(channels * streams, hidden, 1), nn.ReLU(), _silent(nn.Conv2d(hidden, channels * streams, 1))
        )

    def forward(self, features: list[Tensor]) -> Tensor:
        stacked = torch.cat(features, dim=1)
        gates, maps = (x.permute(0, 2, 3, 1).unflatten(3, (len(features), -1)) for x in (self.gate(stacked), stacked))
        return (gates.softmax(dim=3) * maps).sum(dim=3).permute(0, 3, 1, 2)


@MODELS.register_module()
class AttentionMerge(nn.Module):
    """Cross-attention: each stream's cells gather from the other streams' cells in the same square `window`.

    Windows keep the cost linear in the image's area, and still reach across a few cells of misalignment.
    """

    def __init__(self, channels: int, streams: int, window: int = 8, heads: int = 4, head_channels: int = 16) -> None:
        super().__init__()
        self.window, self.heads, hidden = window, heads, heads * head_channels
        self.project = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 3 * hidden)) for _ in range(streams)
        )
        self.position = nn.Parameter(torch.randn(heads, window**2, head_channels))
        self.out = _silent(nn.Linear(hidden * streams, channels))
        self.mean = SumMerge(channels, streams)

    def forward(self, features: list[Tensor]) -> Tensor:
        (batch, _, height, width), size = features[0].shape, self.window
        rows, columns = -(-height // size), -(-width // size)
        parts = []
        for project, maps in zip(self.project, features, strict=True):
            cells = F.pad(project(maps.permute(0, 2, 3, 1)), (0, 0, 0, -width % size, 0, -height % size))
            cells = cells.view(batch, rows, size, columns, size, 3, self.heads, -1).permute(5, 0, 1, 3, 6, 2, 4, 7)
            query, key, value = cells.reshape(3, batch * rows * columns, self.heads, size**2, -1)
            position = self.position.to(query.dtype)
            parts.append((query + position, key + position, value))
        gathered = []
        for own in parts:
            keys, values = (torch.cat([other[i] for other in parts if other is not own], dim=2) for i in (1, 2))
            gathered.append(F.scaled_dot_product_attention(own[0], keys, values))
        cells = torch.cat(gathered, dim=1).unflatten(2, (size, size)).unflatten(0, (batch, rows, columns))
        cells = cells.permute(0, 1, 4, 2, 5, 3, 6).reshape(batch, rows * size, columns * size, -1)
        return self.mean(features) + self.out(cells[:, :height, :width]).permute(0, 3, 1, 2)


def _silent(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
