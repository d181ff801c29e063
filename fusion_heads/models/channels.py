"""Where each named modality lies in a stacked tensor, and how it is normalised."""

from statistics import fmean
from typing import Any

from pydantic import FiniteFloat, StrictBool, model_validator
from torch import Tensor

from fusion_heads.schema import Schema, validated

Layout = dict[str, int]  # name -> channel count, in stacking order
_PICTURE_MEAN, _PICTURE_STD = 114.495, 57.63  # ImageNet's, in grey levels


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


def normalisation(sensors: dict[str, dict], weights_expect: dict[str, Any] | None) -> dict[str, dict]:
    """Each sensor with the `mean`, `std` and `bgr_to_rgb` that bring it to where pretrained weights expect a picture.

    `sensors` are facts about the data, and `weights_expect` is how the weights' own pictures were normalised. An 8-bit
    `rgb` gets just that. Any other sensor is first given the level and contrast of an ordinary picture.
    """
    if weights_expect is None:
        return sensors
    expected = validated(Sensor, weights_expect, "model.data_preprocessor.weights_expect")
    grey_mean, grey_std = fmean(expected.mean), fmean(expected.std)
    normalised = {}
    for name, given in sensors.items():
        sensor = validated(Sensor, given, f"model.sensors.{name}")
        if name == "rgb" and sensor.dtype == "uint8":
            normalised[name] = expected.model_dump()
            continue
        gains = [std / _PICTURE_STD for std in sensor.std]  # the sensor's counts for one grey level
        sensor = sensor.model_copy(
            update={
                "mean": [
                    mean + (grey_mean - _PICTURE_MEAN) * gain for mean, gain in zip(sensor.mean, gains, strict=True)
                ],
                "std": [grey_std * gain for gain in gains],
            }
        )
        if sensor.bgr_to_rgb and not expected.bgr_to_rgb:
            sensor = sensor.model_copy(update={"mean": sensor.mean[::-1], "std": sensor.std[::-1], "bgr_to_rgb": False})
        normalised[name] = sensor.model_dump()
    return normalised


def split_modalities(stacked: Tensor, layout: Layout) -> dict[str, Tensor]:
    """Views of a tensor [..., C, H, W], by name."""
    return dict(zip(layout, stacked.split(list(layout.values()), dim=-3), strict=True))


def sensor_layout(sensors: dict[str, dict]) -> Layout:
    """The layout that a config's `model.sensors` describes, with its statistics checked."""
    return {name: len(validated(Sensor, sensor, f"model.sensors.{name}").mean) for name, sensor in sensors.items()}
