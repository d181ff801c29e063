"""Any MMDetection detector, fed named modalities."""

import copy
import re
from typing import Any

from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.logging import print_log

from fusion_heads.errors import InputError
from fusion_heads.models.backbones.stem import RGB
from fusion_heads.models.channels import sensor_layout
from fusion_heads.models.engine.precision import check_precision
from fusion_heads.models.fast.cpu.convolution import use_fast_convolutions
from fusion_heads.models.fast.supported import NotSupported


@MODELS.register_module()
class FusionDetector:
    """Builds the stock `detector` around a `FusionBackbone`. This is where channel and class counts are filled in.

    What comes out is that detector, such as a `FasterRCNN`, and no wrapper. So MMDetection's tools and the keys of
    its checkpoints fit it.

    `streams` chooses the strategy: `[["rgb"]]` is single-modal, `[["rgb", "thermal"]]` early and
    `[["rgb"], ["thermal"]]` middle fusion. `stacked` is for a model that shares its input with others.
    `layers` is `fast` or `stock`. `heads` are the rest of the detector's arguments; None leaves one out.
    """

    def __new__(
        cls,
        detector: str,
        streams: list[list[str]],
        sensors: dict[str, dict],
        classes: list[str],
        backbone: dict[str, Any],
        data_preprocessor: dict[str, Any],
        merge: dict[str, Any] | None = None,
        merge_stage: int | None = None,
        new_channels: str = "shared",
        new_layer_rate: str = "backbone",
        layers: str = "fast",
        precision: str = "auto",
        stacked: list[str] | None = None,
        **heads: Any,
    ) -> BaseDetector:
        check_precision(precision)
        if layers not in ("fast", "stock"):
            raise InputError(f"model.layers is {layers!r}. Use fast or stock.")
        fast = layers == "fast"
        used = used_modalities(streams, sensors)
        stacked = stacked or used
        if fast and backbone["type"] == "ResNet":
            backbone = {**backbone, "type": "FastResNet"}
        fusion_backbone = {
            "type": "FusionBackbone",
            "backbone": backbone,
            "streams": streams,
            "sensors": sensor_layout(sensors),
            "stacked": stacked,
            "merge": merge or {"type": "ConcatMerge"},
            "merge_stage": merge_stage,
            "new_channels": new_channels,
            "new_layer_rate": new_layer_rate,
            "channels_last": fast,
        }
        parts = ConfigDict(
            backbone=fusion_backbone,
            data_preprocessor=preprocessor_config(data_preprocessor, sensors, stacked),
            **_with_class_count(heads, len(classes)),
        )

        model = None
        if fast and detector == "FasterRCNN":
            model = _with_fast_heads(parts, precision)
        if model is None:
            parts.backbone.precision = precision
            model = MODELS.build(ConfigDict(parts, type=f"mmdet.{detector}"))
        if fast:
            use_fast_convolutions(model)
        model.classes = tuple(classes)
        return model


def preprocessor_config(preprocessor: dict[str, Any], sensors: dict[str, dict], stacked: list[str]) -> dict[str, Any]:
    return {**preprocessor, "sensors": {name: sensors[name] for name in stacked}}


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


def _with_class_count(heads: dict[str, Any], class_count: int) -> dict[str, Any]:
    """A copy of `heads`, without those that are None, in which each box head has `num_classes`."""
    heads = {key: copy.deepcopy(value) for key, value in heads.items() if value is not None}
    box_heads = heads.get("roi_head", heads)["bbox_head"]
    if not isinstance(box_heads, list):  # a cascade has several
        box_heads = [box_heads]
    for head in box_heads:
        head["num_classes"] = class_count
    return heads


def _with_fast_heads(parts: ConfigDict, precision: str) -> BaseDetector | None:
    try:
        return MODELS.build(ConfigDict(copy.deepcopy(parts), type="mmdet.FastFasterRCNN", precision=precision))
    except NotSupported as reason:
        print_log(f"{reason} The stock heads run in their place.", "current")
        return None
