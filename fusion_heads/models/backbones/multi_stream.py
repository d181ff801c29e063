"""One backbone per stream of modalities: single-modal, early and middle fusion are all this module."""

import itertools
import re
from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.logging import print_log
from torch import Tensor, nn

from fusion_heads.errors import InputError
from fusion_heads.models.backbones.merge import ConcatMerge
from fusion_heads.models.backbones.shared_stages import Trunk
from fusion_heads.models.backbones.stem import RGB, first_convolution, widen
from fusion_heads.models.channels import Layout, split_modalities
from fusion_heads.models.engine.precision import computing_in, dtype_for

State = dict[str, Tensor]


@MODELS.register_module()
class FusionBackbone(nn.Module):
    """Runs a copy of `backbone` on each of `streams`, and merges their features level by level.

    Args:
        backbone: Config of any three-channel MMDetection backbone.
        streams: The modalities that each copy takes.
        sensors: The channel count of every modality that the config knows.
        stacked: The modalities in the input tensor, in order.
        level_channels: The channels of each level that the backbone returns.
        merge: Config of the operator between streams.
        merge_stage: The ResNet stage, from 1, after which the streams become one. By default they never do.
        new_channels: How new modalities start in the first convolution; see `widen`. With `zero`, `ConcatMerge` also
            starts deaf to a stream of new modalities alone.
        precision: If given, features leave in fp32, because stock heads give their dtype to anchors and RoIs.
            If None, precision is the caller's business.
        channels_last: Whether the streams get their input in that memory format.
    """

    def __init__(
        self,
        backbone: dict[str, Any],
        streams: list[list[str]],
        sensors: Layout,
        stacked: list[str],
        level_channels: list[int],
        merge: dict[str, Any],
        merge_stage: int | None = None,
        new_channels: str = "shared",
        precision: str | None = None,
        channels_last: bool = False,
    ) -> None:
        super().__init__()
        if new_channels not in ("shared", "zero"):
            raise InputError(f"model.new_channels is {new_channels!r}. Use shared or zero.")
        self.config, self.sensors, self.new_channels, self.precision = backbone, sensors, new_channels, precision
        self.memory_format = torch.channels_last if channels_last else torch.contiguous_format
        self.is_init = False  # MMEngine skips init_weights once this is set
        self.stacked = {name: sensors[name] for name in stacked}
        self.streams = nn.ModuleDict()
        for names in streams:
            # A checkpoint's keys then say which modalities each stream was trained on.
            key = "+".join(names)
            while key in self.streams:
                key += "'"
            self.streams[key] = MODELS.build({**backbone, "init_cfg": None})
            self.stem_name, stem = first_convolution(self.streams[key])
            widened = widen(stem.weight.detach(), RGB, self._layout(key))
            stem.weight, stem.in_channels = nn.Parameter(widened, stem.weight.requires_grad), widened.shape[1]
        levels = level_channels if len(streams) > 1 else []
        self.trunk = Trunk(list(self.streams.values()), merge_stage) if levels and merge_stage is not None else None
        if self.trunk:
            levels = self.trunk.merged_channels
        self.merges = nn.ModuleList(MODELS.build({**merge, "channels": c, "streams": len(streams)}) for c in levels)
        alike = {tuple(names): [i for i, other in enumerate(streams) if other == names] for names in streams}
        for operator, twins in itertools.product(self.merges, alike.values()):
            if len(twins) > 1 and isinstance(operator, ConcatMerge):
                operator.tell_apart(twins)
        self.train()

    def train(self, mode: bool = True) -> "FusionBackbone":
        super().train(mode)
        # frozen_stages freezes the first convolution again at every call, but a widened one has yet to learn.
        for key, stream in self.streams.items():
            if self._layout(key) != RGB:
                stream.get_submodule(self.stem_name).requires_grad_(True)
        return self

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        if self.precision is None:
            return self._levels(inputs)
        with computing_in(dtype_for(self.precision, inputs.device), inputs.device):
            return tuple(level.float() for level in self._levels(inputs))

    def _levels(self, inputs: Tensor) -> tuple[Tensor, ...]:
        modalities = split_modalities(inputs, self.stacked)
        features = []
        for key, stream in self.streams.items():
            own = inputs if _names(key) == list(modalities) else torch.cat([modalities[n] for n in _names(key)], dim=1)
            features.append(stream(own.to(memory_format=self.memory_format)))  # contiguous() skips one channel
        if not self.merges:
            return tuple(features[0])
        merged = [merge(maps) for merge, *maps in zip(self.merges, *features, strict=True)]
        return self.trunk.finish(merged) if self.trunk else tuple(merged)

    def init_weights(self) -> None:
        """Let a stock three-channel backbone load its weights in its own way, and copy them to every stream."""
        if "init_cfg" not in self.config:
            raise InputError(
                "model.backbone.init_cfg is missing, so the backbone would train from random weights. Give "
                "dict(type='Pretrained', checkpoint=...), or None if that is what you want."
            )
        stock = MODELS.build(self.config)
        init_cfg = self.config["init_cfg"]
        pretrained = isinstance(init_cfg, dict) and init_cfg.get("type") == "Pretrained"
        # Upstream only warns about weights that it fails to load. NaN shows which ones it left alone.
        matrices = {name: weight for name, weight in stock.named_parameters() if weight.ndim > 1}
        if pretrained:
            for weight in matrices.values():
                weight.data.fill_(torch.nan)
        else:
            print_log("The backbone starts from random weights, as model.backbone.init_cfg asks.", "current")
        stock.init_weights()
        if missed := [name for name, weight in matrices.items() if weight.isnan().any()]:
            raise InputError(
                f"{init_cfg['checkpoint']}: has no fitting weights for {missed[0]} and {len(missed) - 1} more. "
                "Set model.backbone.init_cfg.checkpoint (and prefix) to weights for this backbone."
            )
        self.load_state_dict(self.state_dict() | self.adapt(stock.state_dict()), strict=False)
        self.is_init = True

    def adapt(self, state: State) -> State:
        """This module's state from that of a stock RGB backbone, or of a `FusionBackbone` with any streams."""
        donors: dict[str, State] = {}
        for name, value in state.items():
            if not name.startswith("merges."):
                match = re.fullmatch(r"streams\.([^.]+)\.(.+)", name)
                key, inner = match.groups() if match else ("rgb", name)
                donors.setdefault(key, {})[inner] = value
        same_streams = list(donors) == list(self.streams)
        adapted = {name: value for name, value in state.items() if same_streams and name.startswith("merges.")}
        stem = f"{self.stem_name}.weight"
        for key in self.streams if donors else ():
            target = self._layout(key)
            donor = key if key in donors else max(donors, key=lambda d: len(target.keys() & _names(d)))
            weights = dict(donors[donor])
            source = RGB if donor == "rgb" else self._layout(donor)
            if stem in weights:
                if weights[stem].shape[1] % sum(source.values()):
                    raise InputError(f"The checkpoint's {stem} does not take the channels of {donor}.")
                weights[stem] = widen(weights[stem], source, target, self.new_channels)
            adapted |= {f"streams.{key}.{inner}": value for inner, value in weights.items()}
        heard = [any(set(_names(key)) & set(_names(donor)) for donor in donors) for key in self.streams]
        partly_new = self.new_channels == "zero" and any(heard) and not all(heard)
        for level, merge in enumerate(self.merges):
            if partly_new and isinstance(merge, ConcatMerge):
                adapted |= {f"merges.{level}.{name}": value for name, value in merge.mean_of(heard).items()}
        return adapted

    def _layout(self, key: str) -> Layout:
        if unknown := set(_names(key)) - self.sensors.keys():
            raise InputError(f"The checkpoint was trained on {unknown.pop()!r}. Add that modality to model.sensors.")
        return {name: self.sensors[name] for name in _names(key)}


def _names(key: str) -> list[str]:
    return key.rstrip("'").split("+")
