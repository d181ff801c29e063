"""Dataloader settings chosen from the machine, where the config leaves them open."""

import os
from typing import Any

import torch


def tuned_loader(loader: dict[str, Any]) -> dict[str, Any]:
    cuda = torch.cuda.is_available()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores //= int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    # On a CPU, a worker takes its core from the model.
    workers = min(8, max(1, cores - 1)) if cuda else min(4, torch.get_num_threads() // 4)
    if loader.get("persistent_workers") or loader.get("prefetch_factor"):  # torch refuses these with no worker
        workers = max(workers, 1)
    return {"num_workers": workers, "pin_memory": cuda, "worker_init_fn": {"type": _keep_seeds}, **loader}


def _keep_seeds(worker: int) -> None:
    """Torch seeds new workers from the main process. MMEngine would give them the same seeds in every epoch."""
