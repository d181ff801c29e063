"""Any detector that `FusionDetector` builds, with a `MaskEncoder` between its FPN and its heads."""

from functools import cache
from typing import Any

import torch
from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor

from fusion_heads.errors import InputError
from fusion_heads.models.channels import Layout, sensor_layout, split_modalities
from fusion_heads.models.detectors.fusion_detector import FusionDetector, used_modalities
from fusion_heads.models.engine.precision import computing_in
from fusion_heads.models.masks.encoder import Alignment, MaskEncoder
from fusion_heads.structures.names import class_key

_MAPS = ["maps"]


@MODELS.register_module()
class MaskFusion:
    """Takes `FusionDetector`'s arguments. The stream `["maps"]` goes to a mask encoder in place of a backbone.

    `mask_layers` names the channels of the maps, which by default are the classes. `encoder` holds the options of
    `MaskEncoder`.
    """

    def __new__(
        cls,
        streams: list[list[str]],
        sensors: dict[str, dict],
        classes: list[str],
        mask_layers: list[str] | None = None,
        encoder: dict[str, Any] | None = None,
        **detector: Any,
    ) -> BaseDetector:
        stacked = used_modalities(streams, sensors)
        image_streams = [stream for stream in streams if list(stream) != _MAPS]
        if len(image_streams) in (0, len(streams)):
            raise InputError(f"model.streams is {streams!r}. MaskFusion needs ['maps'] and another stream.")
        layout = sensor_layout(sensors)
        mask_layers = mask_layers or classes
        if len(mask_layers) != layout["maps"] or set(sensors["maps"]["mean"]) | set(sensors["maps"]["std"]) != {0, 255}:
            raise InputError(
                f"model.sensors.maps needs a mean of 0 and a std of 255 for each of the {len(mask_layers)} layers. "
                "If the maps are not one for each class, name them in model.mask_layers."
            )
        label_of = {class_key(name): label for label, name in enumerate(classes)}
        labels = [label_of.get(class_key(name)) for name in mask_layers]

        model: Any = FusionDetector(
            streams=image_streams, sensors=sensors, classes=classes, stacked=stacked, **detector
        )
        model.__class__ = _with_masks(model.__class__)
        model.mask_encoder = MaskEncoder(labels, detector["neck"]["out_channels"], **(encoder or {}))
        model.input_layout = {name: layout[name] for name in stacked}
        return model


class _WithMasks(BaseDetector):
    mask_encoder: MaskEncoder
    input_layout: Layout
    _alignment: Alignment | None = None  # handed from `extract_feat` to the `loss` that called it

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        maps = split_modalities(batch_inputs, self.input_layout)["maps"]
        levels, self._alignment = self.mask_encoder(super().extract_feat(batch_inputs), maps)
        return levels

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        losses = super().loss(batch_inputs, batch_data_samples)
        alignment, self._alignment = self._alignment, None
        if alignment is None:
            return losses
        with computing_in(torch.float32, batch_inputs.device):
            return losses | self.mask_encoder.loss(alignment, batch_data_samples)


@cache
def _with_masks(detector: type) -> type:
    """A subclass and no wrapper, so that MMDetection's tools and the keys of its checkpoints still fit."""
    return type(f"{detector.__name__}WithMasks", (_WithMasks, detector), {})
