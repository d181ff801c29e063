"""Installed as `mmcv/_ext.py`, because mmcv-lite has no operators and `mim test` imports them before any config.

Python prefers a compiled `mmcv._ext` to this file, so a full mmcv keeps its own operators.
"""

from collections.abc import Callable
from typing import Any, NoReturn

from fusion_heads.compat.operators import (  # noqa: F401
    ms_deform_attn_backward,
    ms_deform_attn_forward,
    nms,
    roi_align_backward,
    roi_align_forward,
    sigmoid_focal_loss_backward,
    sigmoid_focal_loss_forward,
)


def __getattr__(name: str) -> Callable[..., NoReturn]:
    # mmcv checks for every operator at import, so one that is missing may fail only when it is called.
    if name.startswith("__"):
        raise AttributeError(name)

    def missing(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"The operator {name!r} needs a compiled mmcv; Fusion Heads supplies only NMS, RoIAlign, the "
            "sigmoid focal loss and deformable attention. See docs/install.md."
        )

    return missing
