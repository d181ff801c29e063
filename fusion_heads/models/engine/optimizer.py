"""The optimiser wrapper that `FusionRunner` puts in place of MMEngine's."""

from typing import Any

import torch
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS
from torch import Tensor

from fusion_heads.compat.private import clip_gradients


@OPTIM_WRAPPERS.register_module()
class ScalingOptimWrapper(OptimWrapper):
    """Scales the loss if `fp16`, and resumes a run that had another precision or other layers.

    Unlike `AmpOptimWrapper` it opens no autocast region: the model chooses which of its parts lose precision.
    """

    def __init__(self, fp16: bool = False, **wrapper: Any) -> None:
        super().__init__(**wrapper)
        self.scaler = None
        if fp16:
            on_cuda = self.optimizer.param_groups[0]["params"][0].is_cuda
            # Torch 2.1, which a compiled mmcv may need, has only the first.
            self.scaler = torch.cuda.amp.GradScaler() if on_cuda else torch.amp.GradScaler("cpu")

    def backward(self, loss: Tensor, **kwargs: Any) -> None:
        super().backward(self.scaler.scale(loss) if self.scaler else loss, **kwargs)

    def step(self, **kwargs: Any) -> None:
        if self.scaler is None:
            return super().step(**kwargs)
        if self.clip_grad_kwargs:
            self.scaler.unscale_(self.optimizer)
            clip_gradients(self)
        self.scaler.step(self.optimizer, **kwargs)
        self.scaler.update()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if self.scaler:
            state["loss_scaler"] = self.scaler.state_dict()
        return state

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        scale = state_dict.pop("loss_scaler", None)
        if scale and self.scaler:
            self.scaler.load_state_dict(scale)
        for saved, own in zip(state_dict["param_groups"], self.optimizer.param_groups, strict=False):
            saved.update({key: own[key] for key in ("fused", "foreach") if key in own})
        super().load_state_dict(state_dict)
        # A fused step walks raw memory, so each moment must be laid out as its parameter is.
        for parameter, state in self.optimizer.state.items():
            for key, value in state.items():
                if torch.is_tensor(value) and value.ndim > 1 and value.shape == parameter.shape:
                    state[key] = torch.empty_like(parameter).copy_(value)


def tuned(wrapper: dict[str, Any], precision: str, fast: bool) -> dict[str, Any]:
    """An `optim_wrapper` config for this precision, with a fused optimiser beside the fast layers."""
    if wrapper.get("type", "OptimWrapper") != "OptimWrapper" or "optimizer" not in wrapper:
        return wrapper
    optimizer = wrapper["optimizer"]
    # A fused SGD leaves its momentum uninitialised if the loss scaler skips the first step.
    fusable = fast and precision != "fp16" and torch.__version__ >= "2.6" and "foreach" not in optimizer
    if fusable and optimizer["type"] in ("SGD", "Adam", "AdamW"):
        optimizer = {"fused": True, **optimizer}
    return {**wrapper, "type": "ScalingOptimWrapper", "fp16": precision == "fp16", "optimizer": optimizer}
