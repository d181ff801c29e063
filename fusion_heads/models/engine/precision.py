"""The number format of convolutions and hidden layers, chosen from the device."""

from functools import cache

import torch

from fusion_heads.compat.devices import cpu_computes_in_bf16
from fusion_heads.errors import InputError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def check_precision(precision: str) -> None:
    if precision != "auto" and precision not in DTYPES:
        raise InputError(f"model.precision is {precision!r}. Use auto, {', '.join(DTYPES)}.")


def resolve(precision: str, device: torch.device) -> str:
    """`auto` is a 16-bit format where the hardware computes in it. Emulated, it is slower than fp32."""
    return _native(device) if precision == "auto" else precision


def dtype_for(precision: str, device: torch.device) -> torch.dtype:
    return DTYPES[resolve(precision, device)]


def computing_in(dtype: torch.dtype, device: torch.device) -> torch.autocast:
    reduced = dtype in (torch.bfloat16, torch.float16)
    # The cache would hand a weight that was first cast without gradients to the layers that need them.
    return torch.autocast(device.type, dtype if reduced else None, enabled=reduced, cache_enabled=False)


@cache
def _native(device: torch.device) -> str:
    if device.type == "cpu":
        return "bf16" if cpu_computes_in_bf16() else "fp32"
    if device.type != "cuda":
        return "fp32"
    major = torch.cuda.get_device_capability(device)[0]
    if major >= 8:
        return "bf16"
    return "fp16" if major == 7 else "fp32"
