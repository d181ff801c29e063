"""What a training run notes of itself: its progress, its time and its machine."""

import platform
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mmcv
import torch
from mmengine.hooks import Hook

from fusion_heads.errors import InputError
from fusion_heads.models.engine.runner import FusionRunner
from fusion_heads.study.progress import Progress


class Clock(Hook):
    """Reports progress, and keeps the training time in the checkpoints so that it adds up over interruptions.

    `work` is the run's part of `progress`. A fine-tuned run's time starts from the `earlier` seconds.
    """

    def __init__(self, name: str, config: Path, work: float, earlier: float, progress: Progress) -> None:
        self.name, self.config, self.work, self.earlier, self.progress = name, config, work, earlier, progress

    def before_train(self, runner: FusionRunner) -> None:
        self.progress.left -= self.work * runner.iter / runner.max_iters
        before = runner.message_hub.get_info("training") or {}
        self.training = environment(runner) | {"seconds": before.get("seconds", self.earlier)}
        runner.message_hub.update_info("training", self.training)
        # One thread's processor time is what it would take on a core of its own, whatever else runs.
        on_cpu = not next(runner.model.parameters()).is_cuda
        alone = on_cpu and torch.get_num_threads() == 1 and not runner.train_dataloader.num_workers
        self.clock = time.process_time if alone else time.monotonic
        self.last = self.clock()

    def after_train_iter(self, runner: FusionRunner, batch_idx: int, data_batch: Any, outputs: dict[str, Any]) -> None:
        now = self.clock()
        seconds, self.last = now - self.last, now
        self.training["seconds"] += seconds
        where = f"{self.name}: epoch {runner.epoch + 1} of {runner.max_epochs}"
        self.progress.advance(self.work / runner.max_iters, seconds, where)

    def after_train_epoch(self, runner: FusionRunner) -> None:
        if not all(weight.isfinite().all() for weight in runner.model.parameters()):
            raise InputError(f"{self.config}: training diverged. Lower optim_wrapper.optimizer.lr.")


def environment(runner: FusionRunner) -> dict[str, Any]:
    weight = next(runner.model.parameters())
    cpu = f"CPU ({platform.machine()}, {torch.backends.cpu.get_cpu_capability()}), {torch.get_num_threads()} threads"
    packages = {name: version(name) for name in ("fusion-heads", "torch", "torchvision", "mmdet", "mmengine", "numpy")}
    return {
        "device": torch.cuda.get_device_name(weight.device) if weight.is_cuda else cpu,
        "precision": runner.precision,
        "parameters": sum(weight.numel() for weight in runner.model.parameters()),
        "versions": {"python": platform.python_version(), **packages, "mmcv": mmcv.__version__},
    }
