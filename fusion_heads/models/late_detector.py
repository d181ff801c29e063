"""Late fusion as one MMDetection model."""

from collections.abc import Sequence
from typing import Any

from mmdet.models import BaseDetector
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmengine.config import Config
from mmengine.model import ModuleDict
from torch import Tensor

from fusion_heads.late.calibration import Calibration
from fusion_heads.late.plugins import load_plugins
from fusion_heads.late.registry import find_rule, fuse
from fusion_heads.models.configs import streams_of
from fusion_heads.models.detector import build_detector, preprocessor_config, used_modalities
from fusion_heads.models.instances import to_instances, to_table


@MODELS.register_module()
class LateFusion(BaseDetector):
    """Independent detectors whose results are fused by `rule`, with the code that fuses saved detections.

    Each of `members` (name -> settings) is a `FusionDetector`: the `shared` settings, overridden by its own.
    Training trains every member on its own loss, side by side. `calibration` names a file from
    `fusion-heads calibrate`, and `plugins` the files or modules that define users' rules.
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
        load_plugins(plugins)
        find_rule(rule).options(options or {})
        sensors = shared["sensors"]
        stacked = used_modalities(streams_of({"members": members}), sensors)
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
        fused = [self.fuse(sources, self.rule, **self.options) for sources in zip(*by_member, strict=True)]
        return self.add_pred_to_datasample(batch_data_samples, [to_instances(t, batch_inputs.device) for t in fused])

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Any, ...]:
        return tuple(member.extract_feat(batch_inputs) for member in self.members.values())

    def _forward(self, batch_inputs: Tensor, batch_data_samples: SampleList | None = None) -> tuple[Any, ...]:
        return tuple(member._forward(batch_inputs, batch_data_samples) for member in self.members.values())
