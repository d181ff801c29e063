"""Middle fusion's operators. Each is built with `channels` and `streams`, and turns a list of maps into one map.

All start as the mean of the streams, so that pretrained layers after them meet features that they know. An operator may
also have `mean_of` and `break_symmetry`, as `ConcatMerge` does, and the backbone calls them if it has.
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

    def mean_of(self, is_pretrained: list[bool]) -> dict[str, Tensor]:
        """The state in which it gives the mean of the pretrained streams, and ignores the others."""
        shares = torch.tensor([is_pretrained]) / sum(is_pretrained)
        return {"project.weight": torch.kron(shares, torch.eye(self.project.out_channels))[..., None, None]}

    @torch.no_grad()
    def break_symmetry(self, identical_streams: list[int]) -> None:
        """Give these streams random parts of their joint share in each channel, which keeps the output.

        With equal shares they would get equal gradients, and stay one backbone.
        """
        channels = self.project.out_channels
        weight = self.project.weight.view(channels, -1, channels)  # [out, streams, in]
        joint_share = weight[:, identical_streams].sum(1, keepdim=True)
        parts = torch.rand(channels, len(identical_streams), 1)
        weight[:, identical_streams] = joint_share * parts / parts.sum(1, keepdim=True)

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
            nn.Conv2d(channels * streams, hidden, 1), nn.ReLU(), _zeroed(nn.Conv2d(hidden, channels * streams, 1))
        )

    def forward(self, features: list[Tensor]) -> Tensor:
        stacked = torch.cat(features, dim=1)
        batch, _, height, width = stacked.shape
        by_stream = (batch, height, width, len(features), -1)
        gates = self.gate(stacked).permute(0, 2, 3, 1).view(by_stream)
        maps = stacked.permute(0, 2, 3, 1).view(by_stream)
        return (gates.softmax(dim=3) * maps).sum(dim=3).permute(0, 3, 1, 2)


@MODELS.register_module()
class AttentionMerge(nn.Module):
    """Cross-attention: each stream's cells gather from the other streams' cells in the same square `window`.

    Windows keep the cost linear in the image's area, and still reach across a few cells of misalignment.
    """

    def __init__(self, channels: int, streams: int, window: int = 8, heads: int = 4, head_channels: int = 16) -> None:
        super().__init__()
        self.window = window
        self.heads = heads
        hidden = heads * head_channels
        self.project = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 3 * hidden)) for _ in range(streams)
        )
        self.position = nn.Parameter(torch.randn(heads, window**2, head_channels))
        self.out = _zeroed(nn.Linear(hidden * streams, channels))
        self.mean = SumMerge(channels, streams)

    def forward(self, features: list[Tensor]) -> Tensor:
        batch, _, height, width = features[0].shape
        size = self.window
        rows, columns = (height + size - 1) // size, (width + size - 1) // size  # math.ceil would not export
        queries, keys, values = [], [], []
        for project, maps in zip(self.project, features, strict=True):
            cells = project(maps.permute(0, 2, 3, 1))
            cells = F.pad(cells, (0, 0, 0, columns * size - width, 0, rows * size - height))
            cells = cells.view(batch, rows, size, columns, size, 3, self.heads, -1)
            cells = cells.permute(5, 0, 1, 3, 6, 2, 4, 7)  # [3, B, rows, columns, heads, size, size, C]
            query, key, value = cells.reshape(3, batch * rows * columns, self.heads, size**2, -1)
            position = self.position.to(query.dtype)
            queries.append(query + position)
            keys.append(key + position)
            values.append(value)

        gathered = []
        for own, query in enumerate(queries):
            other_keys = torch.cat(keys[:own] + keys[own + 1 :], dim=2)
            other_values = torch.cat(values[:own] + values[own + 1 :], dim=2)
            gathered.append(F.scaled_dot_product_attention(query, other_keys, other_values))
        cells = torch.cat(gathered, dim=1).view(batch, rows, columns, len(features) * self.heads, size, size, -1)
        cells = cells.permute(0, 1, 4, 2, 5, 3, 6)  # [B, rows, size, columns, size, streams * heads, C]
        cells = cells.reshape(batch, rows * size, columns * size, -1)
        return self.mean(features) + self.out(cells[:, :height, :width]).permute(0, 3, 1, 2)


def _zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
