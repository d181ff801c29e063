"""Where each named modality lies in a stacked tensor."""

import numpy as np
from torch import Tensor

from fusion_heads.errors import InputError
from fusion_heads.files import check_keys

Layout = dict[str, int]  # name -> channel count, in stacking order


def split_modalities(stacked: Tensor, layout: Layout) -> dict[str, Tensor]:
    """Views of a tensor [..., C, H, W], by name."""
    return dict(zip(layout, stacked.split(list(layout.values()), dim=-3), strict=True))


def sensor_layout(sensors: dict[str, dict]) -> Layout:
    """The layout that a config's `model.sensors` describes, with its statistics checked."""
    for name, sensor in sensors.items():
        check_keys(f"model.sensors.{name}", sensor, {"mean", "std"}, {"bgr_to_rgb", "dtype"})
        mean, std = sensor["mean"], sensor["std"]
        if np.ndim(mean) != 1 or np.shape(mean) != np.shape(std) or min(std, default=0) <= 0:
            raise InputError(f"model.sensors.{name}: give lists with one mean and one positive std for each channel.")
        if sensor.get("bgr_to_rgb") and len(mean) != 3:
            raise InputError(f"model.sensors.{name}: bgr_to_rgb needs three channels. Remove it.")
    return {name: len(sensor["mean"]) for name, sensor in sensors.items()}
