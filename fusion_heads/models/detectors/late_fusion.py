"""Late fusion as one MMDetection model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample, SampleList
from mmengine.config import Config
from mmengine.model import ModuleDict
from torch import Tensor

from fusion_heads.errors import InputError
from fusion_heads.late.calibration.stored import Calibration
from fusion_heads.late.registry import find_rule, fuse
from fusion_heads.maps.views import View
from fusion_heads.models.configs import modalities_of
from fusion_heads.models.detectors.fusion_detector import build_detector, preprocessor_config
from fusion_heads.models.detectors.instances import to_instances, to_table


@MODELS.register_module()
class LateFusion(BaseDetector):
    """Independent detectors whose results are fused by `rule`, with the code that fuses saved detections.

    Each of `members` (name -> settings) is a `FusionDetector`: the `shared` settings, overridden by its own.
    Training trains every member on its own loss, side by side. `calibration` names a file from
    `fusion-heads calibrate`, and `plugins` the files or modules that define users' rules. A rule that
    takes masks reads them from the modality `maps`, which must then be binary and have every class.
    """

    def __init__(
        self,
        members: dict[str, dict],
        rule: str,
        options: dict[str, Any] | None = None,
        calibration: str | None = None,
        plugins: Sequence[str] = (),
        **shared: Any,
    ) -> None:
        sensors = shared["sensors"]
        stacked = modalities_of({"members": members, "sensors": sensors, "rule": rule, "plugins": plugins})
        find_rule(rule).options(options or {})
        if find_rule(rule).masks and len(sensors.get("maps", {}).get("mean", ())) != len(shared["classes"]):
            raise InputError(f"The rule {rule} needs model.sensors.maps, with a channel for each class.")
        super().__init__(preprocessor_config(shared["data_preprocessor"], sensors, stacked))
        self.rule, self.options, self.classes = rule, dict(options or {}), tuple(shared["classes"])
        self.fuse = Calibration.load(calibration).fuse if calibration else fuse
        self.members = ModuleDict()
        for name, member in members.items():
            self.members[name] = build_detector(**Config._merge_a_into_b(member, shared), stacked=stacked)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Any]:
        return {
            f"{name}.{key}": value
            for name, member in self.members.items()
            for key, value in member.loss(batch_inputs, batch_data_samples).items()
        }

    def predict(self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True) -> SampleList:
        by_member = [
            [to_table(sample.pred_instances, 0) for sample in member.predict(batch_inputs, batch_data_samples, rescale)]
            for member in self.members.values()
        ]
        fused = [
            self.fuse(sources, self.rule, **self.options, **self._masks(inputs, sample, rescale))
            for inputs, sample, *sources in zip(batch_inputs, batch_data_samples, *by_member, strict=True)
        ]
        return self.add_pred_to_datasample(batch_data_samples, [to_instances(t, batch_inputs.device) for t in fused])

    def _masks(self, inputs: Tensor, sample: DetDataSample, rescale: bool) -> dict[str, Any]:
        if not find_rule(self.rule).masks:
            return {}
        (height, width), (whole_height, whole_width) = sample.img_shape[:2], sample.ori_shape[:2]
        maps = self.data_preprocessor.restored(inputs)["maps"][:height, :width].round()
        if ((maps > 0) & (maps < maps.max())).mean() > 0.5 * (maps > 0).mean():
            raise InputError(f"The rule {self.rule} needs masks, not graded maps. Set dataset.maps.method to binary.")
        view = View.of_array(0, maps > maps.max() / 2)
        return {"masks": {0: [replace(view, part=(0, 0, whole_width, whole_height)) if rescale else view]}}

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Any, ...]:
        return tuple(member.extract_feat(batch_inputs) for member in self.members.values())

    def _forward(self, batch_inputs: Tensor, batch_data_samples: SampleList | None = None) -> tuple[Any, ...]:
        return tuple(member._forward(batch_inputs, batch_data_samples) for member in self.members.values())
