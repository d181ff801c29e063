"""Every level of a batch's features as one matrix, so that one gather serves all levels and images."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from fusion_heads.models.fast.boxes import constant


class Pyramid:
    def __init__(self, levels: Sequence[Tensor], dtype: torch.dtype) -> None:
        self.levels = [level.to(dtype) for level in levels]  # [B, C, H, W] each
        self.sizes = tuple((level.shape[2], level.shape[3]) for level in levels)
        self.dtype = dtype
        self.device = levels[0].device
        geometry = []
        start = 0
        for height, width in self.sizes:
            geometry.append((start, height, width))
            start += len(levels[0]) * height * width
        self._geometry = constant(geometry, self.device)

    @cached_property
    def cells(self) -> Tensor:
        """[cells, C], by level, image, row and column."""
        return torch.cat([level.permute(0, 2, 3, 1).flatten(0, 2) for level in self.levels])

    def locate(self, level: Tensor, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The first row in `cells`, the height and the width of each of these maps."""
        start, height, width = self._geometry[level].unbind(-1)
        return start + image * height * width, height, width
