"""Training and testing for a study, each in its own folder and with its own log."""

import copy
import platform
import sys
import time
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mmcv
import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.utils import import_modules_from_strings

from fusion_heads.compat.checkpoints import load_from_safe
from fusion_heads.models.datasets.transforms.corruptions import with_fault
from fusion_heads.models.engine.runner import FusionRunner
from fusion_heads.study.faults import Fault
from fusion_heads.study.records.schema import Cost
from fusion_heads.study.run import RunFolder

_PROGRESS_EVERY_S = 15


@contextmanager
def quiet_runner(cfg: Config, folder: Path) -> Iterator[FusionRunner]:
    import_modules_from_strings(**cfg.custom_imports)  # bench reads a config without importing them
    # MMEngine keeps one logger, message hub and visualiser for each name, for the life of the process.
    cfg.experiment_name = cfg.visualizer.name = uuid.uuid4().hex
    cfg.work_dir = str(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "output.log").open("a") as log, redirect_stdout(log), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"mm(engine|det|cv)\b")
        runner = FusionRunner.from_cfg(cfg)
        try:
            yield runner
        finally:
            for handler in runner.logger.handlers[:]:
                runner.logger.removeHandler(handler)
                handler.close()


def config_for_test(
    cfg: Config, checkpoint: str, split: str, fault: Fault | None = None, maps: dict[str, Any] | None = None
) -> Config:
    """A copy that tests `checkpoint` on `split`. `maps` changes `dataset.maps`."""
    cfg = copy.deepcopy(cfg)
    cfg.load_from, cfg.resume = checkpoint, False
    for key, value in (maps or {}).items():
        cfg[f"{split}_dataloader"].dataset.maps[key] = value
    cfg.test_dataloader = with_fault(cfg, split, *fault) if fault else cfg[f"{split}_dataloader"]
    cfg.test_evaluator = cfg[f"{split}_evaluator"]
    return cfg


def run_test(cfg: Config, folder: Path, out: Path | None = None) -> dict[str, float]:
    """What `mim test` would log. The detections are saved in `out`."""
    cfg.test_evaluator = dict(cfg.test_evaluator, out=out and str(out))
    with quiet_runner(cfg, folder) as runner:
        return runner.test()


def train(cfg: Config, folder: RunFolder, start: RunFolder | None, label: str, runs_left: float) -> None:
    """Train to the last epoch, from the latest checkpoint if there is one, and note what that took."""
    cfg = copy.deepcopy(cfg)
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
    cfg.default_hooks.checkpoint.update(by_epoch=True, save_last=True, filename_tmpl="epoch_{}.pth", out_dir=None)
    earlier_seconds = 0.0
    if saved := list(folder.path.glob("epoch_*.pth")):
        newest = max(saved, key=lambda path: int(path.stem.removeprefix("epoch_")))
        cfg.resume, cfg.load_from = True, str(newest)
    elif start:
        cfg.load_from, earlier_seconds = str(start.checkpoint), start.read_cost().seconds
    if not folder.checkpoint.is_file():
        with quiet_runner(cfg, folder.path) as runner:
            runner.register_hook(TrainingTimeHook(label, earlier_seconds, runs_left))
            runner.train()
    folder.write_cost(Cost(**load_from_safe(str(folder.checkpoint))["message_hub"]["runtime_info"]["training"]))


class TrainingTimeHook(Hook):
    """Keeps the training time in the checkpoints, so that it adds up over interruptions, and reports progress.

    Args:
        label: Names the run in the progress lines.
        earlier_seconds: The time of the run that this one is fine-tuned from.
        runs_left: The study's remaining training, this run's included, as a multiple of this run's.
    """

    def __init__(self, label: str, earlier_seconds: float, runs_left: float) -> None:
        self.label, self.earlier_seconds, self.runs_left = label, earlier_seconds, runs_left

    def before_train(self, runner: FusionRunner) -> None:
        before = runner.message_hub.get_info("training") or {}
        self.training = environment(runner) | {"seconds": before.get("seconds", self.earlier_seconds)}
        runner.message_hub.update_info("training", self.training)
        # One thread's processor time is what it would take on a core of its own, whatever else runs.
        on_cpu = not next(runner.model.parameters()).is_cuda
        single_thread = on_cpu and torch.get_num_threads() == 1 and not runner.train_dataloader.num_workers
        self.clock = time.process_time if single_thread else time.monotonic
        self.last_step = self.clock()
        self.first_iter = runner.iter
        self.began = self.last_shown = time.monotonic()

    def after_train_iter(self, runner: FusionRunner, batch_idx: int, data_batch: Any, outputs: dict[str, Any]) -> None:
        now = self.clock()
        self.training["seconds"] += now - self.last_step
        self.last_step = now
        if time.monotonic() - self.last_shown >= _PROGRESS_EVERY_S:
            self._show_progress(runner)

    def _show_progress(self, runner: FusionRunner) -> None:
        self.last_shown = time.monotonic()
        steps_done = runner.iter + 1
        seconds_a_step = (self.last_shown - self.began) / (steps_done - self.first_iter)
        minutes = (self.runs_left * runner.max_iters - steps_done) * seconds_a_step / 60
        epoch = f"epoch {runner.epoch + 1} of {runner.max_epochs}"
        print(f"  {self.label}: {epoch}; about {minutes:.1f} min of training left in the study", file=sys.stderr)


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
