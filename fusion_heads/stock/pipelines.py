"""A stock pipeline, written for one colour image, as the steps that do the same to several sensors."""

from collections.abc import Iterator, Sequence
from typing import Any

from fusion_heads.errors import InputError

Step = dict[str, Any]

# These change the values of an 8-bit BGR image, and move nothing.
COLOUR = (
    *("AutoContrast", "Brightness", "Color", "Contrast", "Equalize", "Invert", "PhotoMetricDistortion"),
    *("Posterize", "Sharpness", "Solarize", "SolarizeAdd", "YOLOXHSVRandomAug"),
)
YOLOX_SKIPS = ("Mosaic", "RandomAffine", "MixUp")  # what its hook switches off, by the type of the step
_WITH_OWN_FORM = (*YOLOX_SKIPS, "CachedMosaic", "CachedMixUp")
_BRANCHES = {
    "AutoAugment": "policies",
    "RandAugment": "aug_space",
    "RandomApply": "transforms",
    "RandomChoice": "transforms",
    "RandomOrder": "transforms",
}


def fusion_pipeline(steps: Sequence[Step], sensors: dict[str, Any], augment: Sequence[Step] = ()) -> list[Step]:
    """`augment` follows the loading of the labels. Any unknown step goes into `Registered`, which judges it."""
    pipeline: list[Step] = []
    for step in steps:
        for new in _converted(step, sensors, augment):
            if new["type"] == "Registered" and pipeline and pipeline[-1]["type"] == "Registered":
                pipeline[-1] = {**new, "transforms": [*pipeline[-1]["transforms"], *new["transforms"]]}
            else:
                pipeline.append(new)
    return pipeline


def sections(value: Any) -> Iterator[dict[str, Any]]:
    """Every dictionary in a part of a config, at any depth."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for inner in value:
            yield from sections(inner)


def _converted(step: Step, sensors: dict[str, Any], augment: Sequence[Step]) -> list[Step]:
    kind = step["type"]
    # The stock padding is a mid grey, which would be very hot or very cold for another sensor.
    fill = {name: _mean_as_read(sensor) for name, sensor in sensors.items() if not _is_8_bit_rgb(name, sensor)}
    if kind == "LoadImageFromFile":
        return [{"type": "LoadModalities"}]
    if kind == "LoadAnnotations":
        if step.get("with_mask") or step.get("with_seg"):
            raise InputError("to_fusion needs a config for boxes alone: a prepared dataset has no instance masks.")
        return [{"type": kind}, *augment]
    if kind == "PackDetInputs":
        return [{**step, "type": "PackModalities"}]
    if kind in _WITH_OWN_FORM:
        return [{**step, "type": f"Registered{kind}", "fill": fill}]
    if kind in COLOUR:
        return [{"type": "Colour", "modality": "rgb", "transforms": [step]}] if "rgb" in sensors else []
    if kind in _BRANCHES and any(inner.get("type") in COLOUR + _WITH_OWN_FORM for inner in sections(step)):
        key = _BRANCHES[kind]
        return [{**step, key: _branches(step[key], sensors)}]
    if kind.startswith("Load"):
        raise InputError(f"to_fusion has no form of the step {kind}. A prepared dataset holds images and boxes.")
    return [{"type": "Registered", "transforms": [step], "fill": fill}]


def _branches(branches: Any, sensors: dict[str, Any]) -> list[Any]:
    """Each branch is a step or a list of steps, and stays one choice."""
    if isinstance(branches, dict):
        branches = [branches]
    converted: list[Any] = []
    for branch in branches:
        if isinstance(branch, dict):
            converted += fusion_pipeline([branch], sensors)
        else:
            converted.append(fusion_pipeline(branch, sensors))
    return converted


def _is_8_bit_rgb(name: str, sensor: dict[str, Any]) -> bool:
    return name == "rgb" and sensor.get("dtype", "uint8") == "uint8"


def _mean_as_read(sensor: dict[str, Any]) -> list[float]:
    """The statistics are in the order after `bgr_to_rgb`."""
    return list(sensor["mean"][::-1] if sensor.get("bgr_to_rgb") else sensor["mean"])
