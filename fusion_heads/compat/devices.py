"""What a machine can really compute with. MMEngine and torch fall back to something far slower without a word."""

import os
import re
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


def cpu_computes_in_bf16() -> bool:
    """Whether the processor has bf16 instructions, and neither torch nor oneDNN has been told to leave them alone.

    Torch's test for them is private, and sees only the hardware. A torch too old to have it stays in fp32.
    """
    # Every processor with AMX has AVX-512 BF16 too.
    in_hardware = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    if in_hardware is None or not in_hardware() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or ""
    return re.fullmatch("SSE41|AVX|AVX2.*|AVX512_CORE|AVX512_CORE_VNNI", limit.upper()) is None


def _oldest_architecture() -> tuple[int, int]:
    numbers = [int("".join(filter(str.isdigit, name))) for name in torch.cuda.get_arch_list()]
    return divmod(min(numbers, default=0), 10)
