"""Where each named modality lies in a stacked tensor."""

from pydantic import FiniteFloat, StrictBool, model_validator
from torch import Tensor

from fusion_heads.schema import Schema, validated

Layout = dict[str, int]  # name -> channel count, in stacking order


class Sensor(Schema):
    """One entry of a config's `model.sensors`. The statistics are in the order after `bgr_to_rgb`."""

    mean: list[FiniteFloat]
    std: list[FiniteFloat]
    bgr_to_rgb: StrictBool = False
    dtype: str = "uint8"

    @model_validator(mode="after")
    def _check_channels(self) -> "Sensor":
        if len(self.mean) != len(self.std) or min(self.std, default=0) <= 0:
            raise ValueError("give lists with one mean and one positive std for each channel.")
        if self.bgr_to_rgb and len(self.mean) != 3:
            raise ValueError("bgr_to_rgb needs three channels. Remove it.")
        return self


def split_modalities(stacked: Tensor, layout: Layout) -> dict[str, Tensor]:
    """Views of a tensor [..., C, H, W], by name."""
    return dict(zip(layout, stacked.split(list(layout.values()), dim=-3), strict=True))


def sensor_layout(sensors: dict[str, dict]) -> Layout:
    """The layout that a config's `model.sensors` describes, with its statistics checked."""
    return {name: len(validated(Sensor, sensor, f"model.sensors.{name}").mean) for name, sensor in sensors.items()}
