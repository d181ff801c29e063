"""One backbone per stream of modalities: single-modal, early and middle fusion are all this module."""

from collections import defaultdict
from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.logging import print_log
from torch import Tensor, nn

from fusion_heads.compat.checkpoints import load_from_safe
from fusion_heads.errors import InputError
from fusion_heads.models.backbones.shared_stages import share_stages
from fusion_heads.models.backbones.stem import RGB, colour_channels, first_convolution, widen
from fusion_heads.models.backbones.streams import RGB_STREAM, State, Stream, numbered_streams, weights_by_stream
from fusion_heads.models.channels import Layout, split_modalities
from fusion_heads.models.engine.precision import computing_in, dtype_for

_BLANK_SIZE = 64


@MODELS.register_module()
class FusionBackbone(nn.Module):
    """Runs a copy of `backbone` on each of `streams`, and merges their features level by level.

    Args:
        backbone: Config of any three-channel MMDetection backbone.
        streams: The modalities that each copy takes.
        sensors: The channel count of every modality that the config knows.
        stacked: The modalities in the input tensor, in order.
        merge: Config of the operator between streams; see merge.py.
        merge_stage: The stage, from 1, after which the streams become one. By default they never do.
        new_channels: How new modalities start in the first convolution; see `widen`. With `zero`, an operator that
            can do so also starts by ignoring a stream of new modalities alone.
        new_layer_rate: `full` or `backbone`: the learning rate that the runner gives to `new_parameters`.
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
        merge: dict[str, Any],
        merge_stage: int | None = None,
        new_channels: str = "shared",
        new_layer_rate: str = "backbone",
        precision: str | None = None,
        channels_last: bool = False,
    ) -> None:
        super().__init__()
        if new_channels not in ("shared", "zero"):
            raise InputError(f"model.new_channels is {new_channels!r}. Use shared or zero.")
        if new_layer_rate not in ("full", "backbone"):
            raise InputError(f"model.new_layer_rate is {new_layer_rate!r}. Use full or backbone.")
        self.config = backbone
        self.sensors = sensors
        self.new_channels = new_channels
        self.new_layer_rate = new_layer_rate
        self.precision = precision
        self.memory_format = torch.channels_last if channels_last else torch.contiguous_format
        self.is_init = False  # MMEngine skips init_weights once this is set
        self.stacked = {name: sensors[name] for name in stacked}

        self.structure = numbered_streams(streams)
        self.streams = nn.ModuleDict()  # the backbone of each of `structure`, by its key
        for stream in self.structure:
            self.streams[stream.key] = MODELS.build({**backbone, "init_cfg": None})
            self.stem_name, stem = first_convolution(self.streams[stream.key])
            widened = widen(stem.weight.detach(), RGB, self._layout(stream))
            stem.weight = nn.Parameter(widened, stem.weight.requires_grad)
            stem.in_channels = widened.shape[1]

        self.shared_stages = None
        self.merges = nn.ModuleList()
        if len(streams) > 1:
            if merge_stage is not None:
                self.shared_stages = share_stages(list(self.streams.values()), merge_stage)
            for channels in self._merged_channels():
                self.merges.append(MODELS.build({**merge, "channels": channels, "streams": len(streams)}))
            self._break_symmetry()
        self.train()

    def train(self, mode: bool = True) -> "FusionBackbone":
        super().train(mode)
        # frozen_stages freezes the first convolution again at every call, but a widened one has yet to learn.
        for stream in self.structure:
            if self._layout(stream) != RGB:
                self.streams[stream.key].get_submodule(self.stem_name).requires_grad_(True)
        return self

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        if self.precision is None:
            return self._levels(inputs)
        with computing_in(dtype_for(self.precision, inputs.device), inputs.device):
            return tuple(level.float() for level in self._levels(inputs))

    def _levels(self, inputs: Tensor) -> tuple[Tensor, ...]:
        modalities = split_modalities(inputs, self.stacked)
        features = []
        for stream in self.structure:
            if stream.modalities == tuple(modalities):
                own = inputs
            else:
                own = torch.cat([modalities[name] for name in stream.modalities], dim=1)
            own = own.to(memory_format=self.memory_format)  # contiguous() skips one channel
            features.append(self._stream_levels(stream, own))
        if not self.merges:
            return tuple(features[0])
        merged = [merge(maps) for merge, *maps in zip(self.merges, *features, strict=True)]
        return self.shared_stages.finish(merged) if self.shared_stages else tuple(merged)

    def _stream_levels(self, stream: Stream, inputs: Tensor) -> tuple[Tensor, ...]:
        backbone = self.streams[stream.key]
        return self.shared_stages.stream_levels(backbone, inputs) if self.shared_stages else backbone(inputs)

    @torch.no_grad()
    def _merged_channels(self) -> list[int]:
        """Backbones have no common way to state their levels' channels, so one is tried on a blank frame."""
        self.eval()
        stream = self.structure[0]
        blank = torch.zeros(1, sum(self._layout(stream).values()), _BLANK_SIZE, _BLANK_SIZE)
        return [level.shape[1] for level in self._stream_levels(stream, blank)]

    def new_parameters(self) -> dict[str, list[int]]:
        """The names of the parameters that an RGB backbone lacks, each with the input channels that it does have."""
        new: dict[str, list[int]] = {f"merges.{name}": [] for name, _ in self.merges.named_parameters()}
        for stream in self.structure:
            layout = self._layout(stream)
            if layout != RGB:
                name = f"streams.{stream.key}.{self.stem_name}.weight"
                new[name] = colour_channels(self.get_parameter(name), layout)
        return new

    def init_weights(self) -> None:
        """Let a stock three-channel backbone load its weights in its own way, and copy them to every stream."""
        if "init_cfg" not in self.config:
            raise InputError(
                "model.backbone.init_cfg is missing, so the backbone would train from random weights. Give "
                "dict(type='Pretrained', checkpoint=...), or None if that is what you want."
            )
        init_cfg = self.config["init_cfg"]
        pretrained = isinstance(init_cfg, dict) and init_cfg.get("type") == "Pretrained"
        if pretrained and not init_cfg.get("prefix") and _is_whole_detector(init_cfg["checkpoint"]):
            init_cfg = ConfigDict(init_cfg, prefix="backbone.")
        stock = MODELS.build({**self.config, "init_cfg": init_cfg})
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
        saved = weights_by_stream(state)
        if not saved:
            return {}
        adapted: State = {}
        for stream in self.structure:
            source_stream = stream if stream in saved else max(saved, key=stream.shared_with)
            weights = self._widened(saved[source_stream], source_stream, stream)
            adapted |= {f"streams.{stream.key}.{name}": value for name, value in weights.items()}
        if list(saved) == self.structure:
            adapted |= {name: value for name, value in state.items() if name.startswith("merges.")}
        elif self.new_channels == "zero":
            adapted |= self._merges_without_new_streams(list(saved))
        return adapted

    def _widened(self, weights: State, source_stream: Stream, stream: Stream) -> State:
        """The weights of `source_stream`, with a first convolution for the modalities of `stream`."""
        source_layout = RGB if source_stream == RGB_STREAM else self._layout(source_stream)
        stem = f"{self.stem_name}.weight"
        if stem not in weights:
            return weights
        if weights[stem].shape[1] % sum(source_layout.values()):
            raise InputError(f"The checkpoint's {stem} does not take the channels of {source_stream.key}.")
        return weights | {stem: widen(weights[stem], source_layout, self._layout(stream), self.new_channels)}

    def _merges_without_new_streams(self, saved: list[Stream]) -> State:
        """The operators' state in which they ignore each stream that shares no modality with a saved one."""
        is_pretrained = [any(stream.shared_with(other) for other in saved) for stream in self.structure]
        if all(is_pretrained) or not any(is_pretrained):
            return {}
        state: State = {}
        for level, merge in enumerate(self.merges):
            if mean_of := getattr(merge, "mean_of", None):
                state |= {f"merges.{level}.{name}": value for name, value in mean_of(is_pretrained).items()}
        return state

    def _break_symmetry(self) -> None:
        positions = defaultdict(list)
        for position, stream in enumerate(self.structure):
            positions[stream.modalities].append(position)
        for merge in self.merges:
            break_symmetry = getattr(merge, "break_symmetry", None)
            for identical_streams in positions.values():
                if break_symmetry and len(identical_streams) > 1:
                    break_symmetry(identical_streams)

    def _layout(self, stream: Stream) -> Layout:
        for name in stream.modalities:
            if name not in self.sensors:
                raise InputError(f"The checkpoint was trained on {name!r}. Add that modality to model.sensors.")
        return {name: self.sensors[name] for name in stream.modalities}


def _is_whole_detector(location: str) -> bool:
    checkpoint = load_from_safe(location)
    return any(key.startswith("backbone.") for key in checkpoint.get("state_dict", checkpoint))
