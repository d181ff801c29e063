"""Middle fusion at a chosen stage: the streams end there, and one set of later stages serves them all."""

from typing import Any

from mmdet.models.backbones import ResNet
from torch import Tensor, nn

from fusion_heads.errors import InputError


class SharedStages:
    """Cuts the streams' ResNet `backbones` after `stage`. The first keeps its later stages, which `finish` runs.

    Stages count from 1, and the levels that they give from 0.
    """

    def __init__(self, backbones: list[Any], stage: int) -> None:
        first, *others = backbones
        if not isinstance(first, ResNet):
            raise InputError(f"model.merge_stage needs a ResNet, not {type(first).__name__}. Leave it out.")
        self._owner = first
        self._neck_levels = sorted(first.out_indices)
        last_stage = self._neck_levels[-1] + 1
        if stage not in range(1, last_stage + 1):
            raise InputError(f"model.merge_stage is {stage!r}. Use a stage from 1 to {last_stage}.")
        self._later_layers = {level: name for level, name in enumerate(first.res_layers) if level >= stage}
        # The neck's earlier levels still come from every stream, so they are merged too.
        self._merged_levels = sorted({stage - 1} | {level for level in self._neck_levels if level < stage})
        self.merged_channels = [first.base_channels * 2**level * first.block.expansion for level in self._merged_levels]

        for backbone in backbones:
            backbone.res_layers = backbone.res_layers[:stage]
            backbone.out_indices = self._merged_levels
        for backbone in others:
            for name in self._later_layers.values():
                setattr(backbone, name, nn.Identity())

    def finish(self, merged: list[Tensor]) -> tuple[Tensor, ...]:
        """The neck's levels, from the merged ones."""
        levels = dict(zip(self._merged_levels, merged, strict=True))
        for level, name in self._later_layers.items():
            levels[level] = getattr(self._owner, name)(levels[level - 1])
        return tuple(levels[level] for level in self._neck_levels)
