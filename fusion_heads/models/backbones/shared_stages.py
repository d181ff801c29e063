"""Middle fusion at a chosen stage: the streams end there, and one set of later stages serves them all.

Stages count from 1, and stage `s` gives features at stride `2 ** (s + 1)` in every backbone.
"""

from abc import ABC, abstractmethod
from typing import Any

from mmdet.models.backbones import CSPDarknet, CSPNeXt, ResNet, SwinTransformer
from torch import Tensor, nn

from fusion_heads.errors import InputError


class SharedStages(ABC):
    """Cuts the streams' `backbones` after `stage`. The first keeps its later stages, which `finish` runs.

    Each backbone then returns the maps to merge: that of `stage`, and those of earlier stages that the neck takes.
    """

    first_index = 0  # the number that `out_indices` has for stage 1

    def __init__(self, backbones: list[Any], stage: int) -> None:
        self._owner = backbones[0]
        self._stage = stage
        self._neck_stages = sorted(index + 1 - self.first_index for index in self._owner.out_indices)
        last_stage = self._neck_stages[-1]
        if stage not in range(1, last_stage + 1):
            raise InputError(f"model.merge_stage is {stage!r}. Use a stage from 1 to {last_stage}.")
        self._merged_stages = [earlier for earlier in self._neck_stages if earlier < stage] + [stage]
        self._cut(backbones)
        for backbone in backbones:
            backbone.out_indices = [merged - 1 + self.first_index for merged in self._merged_stages]

    def finish(self, merged: list[Tensor]) -> tuple[Tensor, ...]:
        """The neck's levels, from the merged ones."""
        maps = dict(zip(self._merged_stages, merged, strict=True))
        for stage in range(self._stage + 1, self._neck_stages[-1] + 1):
            maps[stage] = self._run(stage, maps[stage - 1])
        return tuple(self._for_neck(stage, maps[stage]) for stage in self._neck_stages)

    def stream_levels(self, backbone: Any, inputs: Tensor) -> tuple[Tensor, ...]:
        """One stream's maps to merge."""
        return backbone(inputs)

    @abstractmethod
    def _cut(self, backbones: list[Any]) -> None:
        """End each stream at the stage, and drop the later weights of all but the first."""

    @abstractmethod
    def _run(self, stage: int, maps: Tensor) -> Tensor:
        """A shared stage, on the maps of the stage before it."""

    def _for_neck(self, stage: int, maps: Tensor) -> Tensor:
        return maps


class _ResNetStages(SharedStages):
    names = "res_layers"  # the backbone's list of the modules that it runs

    def _cut(self, backbones: list[Any]) -> None:
        self._names = getattr(self._owner, self.names)
        end = self._stage + self.first_index
        for backbone in backbones:
            setattr(backbone, self.names, self._names[:end])
        for backbone in backbones[1:]:
            for name in self._names[end:]:
                setattr(backbone, name, nn.Identity())

    def _run(self, stage: int, maps: Tensor) -> Tensor:
        return getattr(self._owner, self._names[stage - 1 + self.first_index])(maps)


class _CSPStages(_ResNetStages):
    names = "layers"
    first_index = 1  # the stem is 0

    def _cut(self, backbones: list[Any]) -> None:
        if self._owner.frozen_stages > self._stage:
            raise InputError("model.backbone.frozen_stages must not pass model.merge_stage in this backbone.")
        super()._cut(backbones)


class _SwinStages(SharedStages):
    """Swin normalises a stage's tokens for the neck, but hands them to the next stage as they are.

    So the streams are merged before that, and share the norms and the halving that follows the stage.
    """

    def _cut(self, backbones: list[Any]) -> None:
        for backbone in backbones[1:]:
            backbone.stages[self._stage - 1].downsample = None
            for index in range(self._stage, len(backbone.stages)):
                backbone.stages[index] = nn.Identity()
            for index in backbone.out_indices:
                setattr(backbone, f"norm{index}", nn.Identity())
        for backbone in backbones:  # frozen_stages looks for the norm of each level that a backbone returns
            if not hasattr(backbone, f"norm{self._stage - 1}"):
                setattr(backbone, f"norm{self._stage - 1}", nn.Identity())

    def stream_levels(self, backbone: Any, inputs: Tensor) -> tuple[Tensor, ...]:
        tokens, shape = backbone.patch_embed(inputs)
        if backbone.use_abs_pos_embed:
            tokens = tokens + backbone.absolute_pos_embed
        maps = {1: _through_blocks(backbone.stages[0], backbone.drop_after_pos(tokens), shape)}
        for stage in range(2, self._stage + 1):
            maps[stage] = _swin_stage(backbone, stage, maps[stage - 1])
        return tuple(maps[stage] for stage in self._merged_stages)

    def _run(self, stage: int, maps: Tensor) -> Tensor:
        return _swin_stage(self._owner, stage, maps)

    def _for_neck(self, stage: int, maps: Tensor) -> Tensor:
        norm = getattr(self._owner, f"norm{stage - 1}")
        return norm(maps.permute(0, 2, 3, 1)).permute(0, 3, 1, 2).contiguous()


def _swin_stage(backbone: Any, stage: int, maps: Tensor) -> Tensor:
    tokens, shape = backbone.stages[stage - 2].downsample(maps.flatten(2).transpose(1, 2), tuple(maps.shape[2:]))
    return _through_blocks(backbone.stages[stage - 1], tokens, shape)


def _through_blocks(stage: Any, tokens: Tensor, shape: tuple[int, int]) -> Tensor:
    """Maps [B, C, H, W] from tokens [B, H * W, C]."""
    for block in stage.blocks:
        tokens = block(tokens, shape)
    return tokens.transpose(1, 2).unflatten(2, shape)


def share_stages(backbones: list[Any], stage: int) -> SharedStages:
    first = backbones[0]
    if isinstance(first, ResNet):
        return _ResNetStages(backbones, stage)
    if isinstance(first, CSPNeXt | CSPDarknet):
        return _CSPStages(backbones, stage)
    if isinstance(first, SwinTransformer):
        return _SwinStages(backbones, stage)
    raise InputError(
        f"model.merge_stage needs a ResNet, CSPNeXt, CSPDarknet or Swin, not {type(first).__name__}. Leave it out."
    )
