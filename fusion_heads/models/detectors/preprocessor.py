"""Picking, ordering and normalising the modalities that a model uses, on its device."""

import random
from typing import Any

import numpy as np
import torch
from mmdet.models import DetDataPreprocessor
from mmdet.registry import MODELS
from torch import Tensor

from fusion_heads.errors import InputError
from fusion_heads.models.channels import Layout, normalisation, sensor_layout, split_modalities


@MODELS.register_module()
class ModalityPreprocessor(DetDataPreprocessor):
    """Stacks the `sensors` in their order: name -> `mean`, `std` and, optionally, `bgr_to_rgb`.

    Statistics are given in the order after `bgr_to_rgb`. Padding is zero after normalisation.
    `weights_expect` is as in `normalisation`, and `batch_augments` as in `DetDataPreprocessor`.
    In training, each frame has one modality, chosen at random, turned black with probability `dropout`.
    """

    def __init__(
        self,
        sensors: dict[str, dict],
        pad_size_divisor: int = 32,
        dropout: float = 0,
        weights_expect: dict[str, Any] | None = None,
        batch_augments: list[dict[str, Any]] | None = None,
    ) -> None:
        super().__init__(pad_size_divisor=pad_size_divisor, non_blocking=True, batch_augments=batch_augments)
        sensors = normalisation(sensors, weights_expect)
        if not 0 <= dropout <= 1 or (dropout and len(sensors) < 2):
            raise InputError("model.data_preprocessor.dropout must be from 0 to 1, and needs two modalities or more.")
        self.sensors = sensors
        self.dropout = dropout
        self.layout = sensor_layout(sensors)
        for key in ("mean", "std"):
            values = [float(value) for sensor in sensors.values() for value in sensor[key]]
            self.register_buffer(f"sensor_{key}", torch.tensor(values).view(-1, 1, 1), persistent=False)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        inputs = [
            self._normalised(image.to(self.device, non_blocking=True), sample.channels, training)
            for image, sample in zip(data["inputs"], data["data_samples"], strict=True)
        ]
        return super().forward({"inputs": inputs, "data_samples": data["data_samples"]}, training)

    def restored(self, inputs: Tensor) -> dict[str, np.ndarray]:
        """One frame [C, H, W] of this module's output as decoded images again, for `browse` to draw."""
        images = {}
        for name, image in split_modalities(inputs * self.sensor_std + self.sensor_mean, self.layout).items():
            pixels = self._colour_swapped(name, image).permute(1, 2, 0).cpu().numpy()
            is_8_bit_colour = pixels.shape[2] == 3 and 1.5 < pixels.max() < 255.5
            images[name] = pixels.round().clip(0, 255).astype(np.uint8) if is_8_bit_colour else pixels
        return images

    def _normalised(self, image: Tensor, loaded: Layout, training: bool) -> Tensor:
        modalities = split_modalities(image, loaded)
        parts = []
        for name, count in self.layout.items():
            if name not in loaded:
                raise InputError(f"model.streams uses {name!r}, but the data has only {', '.join(loaded)}.")
            if loaded[name] != count:
                raise InputError(
                    f"model.sensors.{name} has statistics for {count} channel(s), but the data has {loaded[name]}. "
                    "Give one mean and one std for each channel."
                )
            parts.append(self._colour_swapped(name, modalities[name]))
        if training and self.dropout and random.random() < self.dropout:
            dropped = random.randrange(len(parts))
            parts[dropped] = torch.zeros_like(parts[dropped])
        return (torch.cat(parts) - self.sensor_mean).div_(self.sensor_std)

    def _colour_swapped(self, name: str, image: Tensor) -> Tensor:
        return image.flip(0) if self.sensors[name].get("bgr_to_rgb") else image
