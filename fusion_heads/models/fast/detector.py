"""Faster R-CNN from the fast heads."""

from typing import Any

import torch
from mmdet.models.detectors import FasterRCNN
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmengine.config import ConfigDict
from torch import Tensor

from fusion_heads.models.engine.precision import computing_in, dtype_for
from fusion_heads.models.fast.pyramid import Pyramid
from fusion_heads.models.fast.supported import require, require_nms
from fusion_heads.models.fast.targets import Truth


@MODELS.register_module()
class FastFasterRCNN(FasterRCNN):
    """Takes `FasterRCNN`'s config and checkpoints. Raises `NotSupported` for settings that it cannot follow.

    Convolutions and hidden layers run in `precision`; boxes, scores and losses are in fp32.
    """

    def __init__(self, rpn_head: ConfigDict, roi_head: ConfigDict, precision: str = "auto", **detector: Any) -> None:
        require({"rpn_head": rpn_head["type"] == "RPNHead", "roi_head": roi_head["type"] == "StandardRoIHead"})
        rpn_head = ConfigDict(rpn_head, type="FastRPNHead")
        roi_head = ConfigDict(roi_head, type="FastRoIHead")
        super().__init__(rpn_head=rpn_head, roi_head=roi_head, **detector)
        self.precision = precision
        self._training_proposals = (self.train_cfg or {}).get("rpn_proposal", self.test_cfg.rpn)
        require_nms(self._training_proposals)
        require_nms(self.test_cfg.rpn)

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        with computing_in(torch.float32, batch_inputs.device):
            pyramid = self._pyramid(batch_inputs)
            truth = Truth.of(batch_data_samples)
            proposals = self.rpn_head.propose(pyramid, batch_data_samples, self._training_proposals)
            losses = self.rpn_head.batch_loss(pyramid, batch_data_samples, truth)
            return losses | self.roi_head.batch_loss(pyramid, *proposals, truth)

    def predict(self, batch_inputs: Tensor, batch_data_samples: SampleList, rescale: bool = True) -> SampleList:
        if "proposals" in batch_data_samples[0]:
            return super().predict(batch_inputs, batch_data_samples, rescale)
        with computing_in(torch.float32, batch_inputs.device):
            pyramid = self._pyramid(batch_inputs)
            proposals = self.rpn_head.propose(pyramid, batch_data_samples, self.test_cfg.rpn)
            predictions = self.roi_head.detect(pyramid, *proposals, batch_data_samples, rescale)
        return self.add_pred_to_datasample(batch_data_samples, predictions)

    def _pyramid(self, inputs: Tensor) -> Pyramid:
        dtype = dtype_for(self.precision, inputs.device)
        with computing_in(dtype, inputs.device):
            return Pyramid(self.extract_feat(inputs), dtype)
