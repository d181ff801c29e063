"""Any MMDetection detector, fed named modalities."""

import copy
import re
from typing import Any

from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmengine.config import ConfigDict

from fusion_heads.errors import InputError
from fusion_heads.models.channels import sensor_layout
from fusion_heads.models.stem import RGB


@MODELS.register_module(name="FusionDetector")
def build_detector(
    detector: str,
    streams: list[list[str]],
    sensors: dict[str, dict],
    classes: list[str],
    backbone: dict[str, Any],
    neck: dict[str, Any],
    data_preprocessor: dict[str, Any],
    merge: dict[str, Any] | None = None,
    new_channels: str = "shared",
    precision: str = "fp32",
    stacked: list[str] | None = None,
    **heads: Any,
) -> BaseDetector:
    """Build the stock `detector` around a `FusionBackbone`. This is where channel and class counts are filled in.

    `streams` chooses the strategy: `[["rgb"]]` is single-modal, `[["rgb", "thermal"]]` early and
    `[["rgb"], ["thermal"]]` middle fusion. `stacked` is for a model that shares its input with others.
    `heads` are the rest of the detector's arguments.
    """
    used = used_modalities(streams, sensors)
    stacked = stacked or used
    heads = copy.deepcopy(heads)
    class_heads = heads.get("roi_head", heads)["bbox_head"]
    for head in class_heads if isinstance(class_heads, list) else [class_heads]:
        head["num_classes"] = len(classes)
    fusion = {
        "type": "FusionBackbone",
        "backbone": backbone,
        "streams": streams,
        "sensors": sensor_layout(sensors),
        "stacked": stacked,
        "level_channels": neck["in_channels"],
        "merge": merge or {"type": "ConcatMerge"},
        "new_channels": new_channels,
        "precision": precision,
    }
    preprocessor = {**data_preprocessor, "sensors": {name: sensors[name] for name in stacked}}
    model = MODELS.build(
        ConfigDict(type=f"mmdet.{detector}", backbone=fusion, neck=neck, data_preprocessor=preprocessor, **heads)
    )
    model.classes = tuple(classes)
    return model


def used_modalities(streams: Any, sensors: dict[str, dict]) -> list[str]:
    """The modalities that `streams` names, each once, in order."""
    if not streams or not all(isinstance(stream, list | tuple) and stream for stream in streams):
        raise InputError(f"model.streams is {streams!r}. Give a list of lists, such as [['rgb'], ['thermal']].")
    names = list(dict.fromkeys(name for stream in streams for name in stream))
    for name in names:
        if name not in sensors:
            raise InputError(f"model.streams uses {name!r}. Add it to model.sensors, or use {', '.join(sensors)}.")
        if not re.fullmatch(r"[\w-]+", name):
            raise InputError(f"model.sensors: rename {name!r} with letters, digits, _ and - only.")
        if name in RGB and len(sensors[name].get("mean", ())) != RGB[name]:
            raise InputError("model.sensors.rgb needs a mean and std for three channels. Name other data otherwise.")
    return names
