"""Late fusion as one MMDetection model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from mmengine.model import ModuleDict
from torch import Tensor

from fusion_heads.compat.configs import merged
from fusion_heads.config_files import streams_of
from fusion_heads.errors import InputError
from fusion_heads.late import Calibration, fuse
from fusion_heads.late.plugins import load_plugins
from fusion_heads.late.registry import DEFAULT_RULE, Rule, find_rule
from fusion_heads.maps.views import Masks, View
from fusion_heads.models.detectors.fusion_detector import FusionDetector, preprocessor_config, used_modalities
from fusion_heads.models.detectors.instances import to_detections, to_instances
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.names import Names

_IMAGE = 0  # frames are fused one at a time, so each can have the same id


def rule_of(model: dict[str, Any]) -> Rule:
    """The rule that a late config's model runs: the one it names, or else its calibration's, or else the default."""
    load_plugins(model.get("plugins", ()))
    if model.get("rule"):
        return find_rule(model["rule"])
    if model.get("calibration"):
        return find_rule(Calibration.load(model["calibration"]).best_rule)
    return find_rule(DEFAULT_RULE)


@MODELS.register_module()
class LateFusion(BaseDetector):
    """Independent detectors whose results are fused by `rule`, with the code that fuses saved detections.

    Each of `members` (name -> settings) is a `FusionDetector`: the `shared` settings, overridden by its own.
    Training trains every member on its own loss, side by side. `calibration` names a file from
    `fusion-heads calibrate`, whose choices hold where `rule` is None. `plugins` are the files or modules that define
    users' rules. A rule that takes masks gets each data sample's `masks`, with a channel for each class, from
    `PackModalities(with_masks=True)`.
    """

    def __init__(
        self,
        members: dict[str, dict],
        rule: str | None = None,
        options: dict[str, Any] | None = None,
        calibration: str | None = None,
        plugins: Sequence[str] = (),
        **shared: Any,
    ) -> None:
        stacked = used_modalities(streams_of({"members": members}), shared["sensors"])
        super().__init__(preprocessor_config(shared["data_preprocessor"], shared["sensors"], stacked))
        self.rule = rule
        self.options = dict(options or {})
        in_use = rule_of({"rule": rule, "calibration": calibration, "plugins": plugins})
        in_use.options(self.options)  # a mistake shows now, and not after training
        self.takes_masks = in_use.masks
        self.classes = tuple(shared["classes"])
        if self.takes_masks and len(shared["sensors"].get("maps", {}).get("mean", ())) != len(self.classes):
            raise InputError("A rule that takes masks needs model.sensors.maps, with a channel for each class.")
        self.calibration = Calibration.load(calibration) if calibration else None
        self.members = ModuleDict()
        for name, member in members.items():
            self.members[name] = FusionDetector(**merged(shared, member), stacked=stacked)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Any]:
        return {
            f"{name}.{key}": value
            for name, member in self.members.items()
            for key, value in member.loss(batch_inputs, batch_data_samples).items()
        }

    def predict(self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True) -> SampleList:
        """Each sample also gets `member_scores` (name -> scores), which show whether a member met its cap."""
        names = Names({_IMAGE: None}, dict(enumerate(self.classes, 1)))  # a calibration finds its classes by name
        by_frame: list[dict[str, Detections]] = [{} for _ in batch_data_samples]
        for name, member in self.members.items():
            predictions = member.predict(batch_inputs, batch_data_samples, rescale)
            for sources, sample in zip(by_frame, predictions, strict=True):
                sources[name] = replace(to_detections(sample.pred_instances, _IMAGE), names=names)

        instances = []
        for sources, sample in zip(by_frame, batch_data_samples, strict=True):
            masks = self._masks(sample, rescale) if self.takes_masks else None
            fused = fuse(list(sources.values()), self.rule, self.calibration, masks, **self.options)
            instances.append(to_instances(fused, batch_inputs.device))
            sample.set_metainfo({"member_scores": {name: source.scores for name, source in sources.items()}})
        return self.add_pred_to_datasample(batch_data_samples, instances)

    def _masks(self, sample: DetDataSample, rescale: bool) -> Masks:
        if "masks" not in sample:
            raise InputError(
                "The late rule takes masks. End the val and test pipelines with "
                "dict(type='PackModalities', with_masks=True), as mm_configs/dota/late_context_r50.py does."
            )
        if sample.masks.shape[2] != len(self.classes):
            raise InputError("The late rule needs a mask for each class. Remove dataset.maps.classes.")
        view = View.of_array(_IMAGE, sample.masks)
        if rescale:  # the detections are then in the frame's original pixels
            height, width = sample.ori_shape[:2]
            view = replace(view, window=replace(view.window, box=(0, 0, width, height)))
        return {_IMAGE: [view]}

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Any, ...]:
        return tuple(member.extract_feat(batch_inputs) for member in self.members.values())

    def _forward(self, batch_inputs: Tensor, batch_data_samples: SampleList | None = None) -> tuple[Any, ...]:
        return tuple(member(batch_inputs, batch_data_samples, mode="tensor") for member in self.members.values())
