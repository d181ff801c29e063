"""MMEngine falls back to the CPU without a word when CUDA is unusable, which turns hours into weeks."""

import os
from pathlib import Path

import torch

from fusion_heads.errors import InputError


def check_cuda(devices: Path = Path("/dev")) -> None:
    """Stop if the machine has an NVIDIA card that this torch cannot use, unless the CPU was asked for."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not any(devices.glob("nvidia[0-9]*")):
        return
    if torch.version.cuda is None:
        cause = "it is a CPU-only build"
    elif not torch.cuda.is_available():
        cause = f"it needs a driver for CUDA {torch.version.cuda}"
    elif torch.cuda.get_device_capability() < _oldest_architecture():
        cause = f"it has no kernels for a {torch.cuda.get_device_name()}"
    else:
        return
    raise InputError(
        f"An NVIDIA card is present, but torch {torch.__version__} cannot use it: {cause}. Install the build for "
        "your card and driver from pytorch.org, or set CUDA_VISIBLE_DEVICES= (empty) to use the CPU."
    )


def _oldest_architecture() -> tuple[int, int]:
    numbers = [int("".join(filter(str.isdigit, name))) for name in torch.cuda.get_arch_list()]
    return divmod(min(numbers, default=0), 10)
