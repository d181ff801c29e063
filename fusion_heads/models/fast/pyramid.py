"""Every level of a batch's features as one table, so that one gather serves all levels and images."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from fusion_heads.models.fast.boxes import constant


class Pyramid:
    def __init__(self, levels: Sequence[Tensor], dtype: torch.dtype) -> None:
        self.levels = [level.to(dtype) for level in levels]  # [B, C, H, W] each
        self.sizes = tuple((level.shape[2], level.shape[3]) for level in levels)
        self.dtype, self.device = dtype, levels[0].device
        starts = [len(levels[0]) * sum(h * w for h, w in self.sizes[:index]) for index in range(len(levels))]
        self._geometry = constant([(start, *size) for start, size in zip(starts, self.sizes, strict=True)], self.device)

    @cached_property
    def table(self) -> Tensor:
        """[cells, C], by level, image, row and column."""
        return torch.cat([level.permute(0, 2, 3, 1).flatten(0, 2) for level in self.levels])

    def locate(self, level: Tensor, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The first table row, the height and the width of each of these maps."""
        start, height, width = self._geometry[level].unbind(-1)
        return start + image * height * width, height, width
