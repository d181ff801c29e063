"""Picking, ordering and normalising the modalities that a model uses, on its device."""

from typing import Any

import torch
from mmdet.models import DetDataPreprocessor
from mmdet.registry import MODELS

from fusion_heads.errors import InputError
from fusion_heads.models.channels import Layout, channel_indices, sensor_layout


@MODELS.register_module()
class ModalityPreprocessor(DetDataPreprocessor):
    """Stacks the `sensors` in their order: name -> `mean`, `std` and, optionally, `bgr_to_rgb`.

    Statistics are given in the order after `bgr_to_rgb`. Padding is zero after normalisation.
    """

    def __init__(self, sensors: dict[str, dict], pad_size_divisor: int = 32) -> None:
        super().__init__(pad_size_divisor=pad_size_divisor, non_blocking=True)
        self.sensors = sensors
        self.layout = sensor_layout(sensors)
        for key in ("mean", "std"):
            values = [float(value) for sensor in sensors.values() for value in sensor[key]]
            self.register_buffer(f"sensor_{key}", torch.tensor(values).view(-1, 1, 1), persistent=False)

    def forward(self, data: dict[str, Any], training: bool = False) -> dict[str, Any]:
        inputs = [
            (image.to(self.device, non_blocking=True)[self._indices(sample.channels)] - self.sensor_mean)
            / self.sensor_std
            for image, sample in zip(data["inputs"], data["data_samples"], strict=True)
        ]
        return super().forward({"inputs": inputs, "data_samples": data["data_samples"]}, training)

    def _indices(self, loaded: Layout) -> list[int]:
        indices = []
        for name, count in self.layout.items():
            if name not in loaded:
                raise InputError(f"model.streams uses {name!r}, but the data has only {', '.join(loaded)}.")
            if loaded[name] != count:
                raise InputError(
                    f"model.sensors.{name} has statistics for {count} channel(s), but the data has {loaded[name]}. "
                    "Give one mean and one std for each channel."
                )
            indices += channel_indices(loaded, name)[:: -1 if self.sensors[name].get("bgr_to_rgb") else 1]
        return indices
