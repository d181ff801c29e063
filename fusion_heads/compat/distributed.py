"""MMEngine's launchers select a CUDA device, and so fail on a CPU."""

import os
import subprocess
from datetime import timedelta
from typing import Any

import torch.distributed


def start_on_cpu(launcher: str, dist_cfg: dict[str, Any]) -> None:
    """Join a gloo group, as the `pytorch` or `slurm` launcher describes it."""
    if launcher == "slurm":
        environ = os.environ
        environ.update(RANK=environ["SLURM_PROCID"], WORLD_SIZE=environ["SLURM_NTASKS"])
        environ.update(LOCAL_RANK=environ.get("SLURM_LOCALID", "0"))
        environ["MASTER_PORT"] = str(dist_cfg.get("port") or environ.get("MASTER_PORT", 29500))
        if "MASTER_ADDR" not in environ:
            hosts = subprocess.check_output(["scontrol", "show", "hostname", environ["SLURM_NODELIST"]], text=True)
            environ["MASTER_ADDR"] = hosts.split()[0]
    torch.distributed.init_process_group("gloo", timeout=timedelta(seconds=dist_cfg.get("timeout", 1800)))
