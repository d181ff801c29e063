"""Middle fusion at a chosen stage: the streams end there, and one set of later stages serves them all."""

from typing import Any

from mmdet.models.backbones import ResNet
from torch import Tensor, nn

from fusion_heads.errors import InputError


class Trunk:
    """Cuts ResNet `streams` after `stage`. The first keeps its later stages, which `finish` runs."""

    def __init__(self, streams: list[Any], stage: int) -> None:
        first = self._first = streams[0]
        if not isinstance(first, ResNet):
            raise InputError(f"model.merge_stage needs a ResNet, not {type(first).__name__}. Leave it out.")
        self._levels = sorted(first.out_indices)
        if stage not in range(1, self._levels[-1] + 2):
            raise InputError(f"model.merge_stage is {stage!r}. Use a stage from 1 to {self._levels[-1] + 1}.")
        self._later = dict(list(enumerate(first.res_layers))[stage:])
        # The neck's earlier levels still come from every stream, so they are merged too.
        self._merged = sorted({stage - 1} | {level for level in self._levels if level < stage})
        self.merged_channels = [first.base_channels * 2**level * first.block.expansion for level in self._merged]
        for stream in streams:
            stream.res_layers, stream.out_indices = stream.res_layers[:stage], self._merged
            for name in self._later.values() if stream is not first else ():
                setattr(stream, name, nn.Identity())

    def finish(self, merged: list[Tensor]) -> tuple[Tensor, ...]:
        levels = dict(zip(self._merged, merged, strict=True))
        for level, name in self._later.items():
            levels[level] = getattr(self._first, name)(levels[level - 1])
        return tuple(levels[level] for level in self._levels)
