"""MMEngine's runner, with checkpoints that are safe to load, whole when saved, and checked against the model."""

import copy
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import broadcast, get_rank, is_distributed, master_only
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.registry import RUNNERS
from mmengine.runner import Runner, set_random_seed
from torch import nn
from torch.utils.data import DataLoader

from fusion_heads.compat.checkpoints import drop_logs
from fusion_heads.compat.command_line import as_given, command_line
from fusion_heads.compat.devices import check_cuda
from fusion_heads.compat.distributed import start_on_cpu
from fusion_heads.errors import InputError
from fusion_heads.files import replacing
from fusion_heads.models.backbones.multi_stream import FusionBackbone
from fusion_heads.models.configs import read_config
from fusion_heads.models.engine.checkpoints import load_weights
from fusion_heads.models.engine.loaders import tuned_loader
from fusion_heads.models.engine.optimizer import tuned
from fusion_heads.models.engine.precision import resolve


@RUNNERS.register_module()
class FusionRunner(Runner):
    """Chosen by `runner_type` in a config."""

    _load_from: str | None
    _resume: bool
    _fine_tune = False

    @classmethod
    def from_cfg(cls, cfg: Config) -> "FusionRunner":
        check_cuda()
        if options := command_line(cfg).options:
            read_config(cfg.filename, options)  # refuses a key that nothing reads
        if (cfg.get("optim_wrapper") or {}).get("type") == "AmpOptimWrapper":
            # --amp asks for fp16 everywhere, in which RoI areas overflow, and it asserts on a CPU.
            cfg = copy.deepcopy(cfg)
            cfg.optim_wrapper.type = "OptimWrapper"
            cfg.optim_wrapper.pop("loss_scale", None)
            cfg.model.precision = "auto"
        runner = super().from_cfg(cfg)
        runner.register_hook(_RunnerHook())
        runner.logger.info(f"Computing in {runner.precision} on {get_device()}")
        return runner

    @property
    def detector(self) -> Any:
        return self.model.module if is_model_wrapper(self.model) else self.model

    @property
    def precision(self) -> str:
        """The lowest precision in use: fp16, bf16 or fp32."""
        device = next(self.model.parameters()).device
        used = {resolve(m.precision, device) for m in self.detector.modules() if getattr(m, "precision", None)}
        return next((name for name in ("fp16", "bf16") if name in used), "fp32")

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if self.launcher in ("pytorch", "slurm") and get_device() == "cpu" and not is_distributed():
            start_on_cpu(self.launcher, env_cfg.get("dist_cfg", {}))
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and get_device() == "cpu" and model_wrapper_cfg is None:
            unused = self.cfg.get("find_unused_parameters", False)
            model_wrapper_cfg = {"device_ids": None, "broadcast_buffers": False, "find_unused_parameters": unused}
        return super().wrap_model(model_wrapper_cfg, model)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if isinstance(optim_wrapper, dict):
            optim_wrapper = tuned(optim_wrapper, self.precision, self.cfg.model.get("layers") != "stock")
        return super().build_optim_wrapper(optim_wrapper)

    @staticmethod
    def build_dataloader(dataloader: Any, seed: int | None = None, diff_rank_seed: bool = False) -> DataLoader:
        loader = tuned_loader(dataloader) if isinstance(dataloader, dict) else dataloader
        return Runner.build_dataloader(loader, seed, diff_rank_seed)

    def train(self) -> nn.Module:
        if self._resume and self._load_from is None:
            # Every checkpoint is whole. MMEngine's note of the last one can lag, or point into a folder since moved.
            saved = [path for kind in ("epoch", "iter") for path in Path(self.work_dir).glob(f"{kind}_*.pth")]
            self._resume = bool(saved)
            self._load_from = str(max(saved, key=_recency)) if saved else as_given(self.cfg, "load_from")
        if self._load_from is not None:
            for module in self.detector.modules():
                if isinstance(module, FusionBackbone):
                    module.is_init = True  # the checkpoint must fill it, so nothing is downloaded
        self._fine_tune = not self._resume
        return super().train()

    def load_checkpoint(self, filename: str, map_location: Any = "cpu") -> dict[str, Any]:
        checkpoint = load_weights(self.detector, filename, self._fine_tune)
        if self._resume and not {"meta", "message_hub"} <= checkpoint.keys():
            raise InputError(f"{filename}: holds weights only, so it cannot be resumed. Give it as load_from.")
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        return checkpoint

    def dump_config(self) -> None:
        # MMEngine would write the resolved config over the user's own, if that lies in the work folder.
        if not self.cfg.filename or Path(self.cfg.filename).resolve().parent != Path(self.work_dir).resolve():
            super().dump_config()

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        for abandoned in Path(out_dir).glob(".*.pth.*.partial"):  # by a run that was killed while it saved
            abandoned.unlink()
        with replacing(Path(out_dir, filename)) as scratch:
            super().save_checkpoint(out_dir, scratch.name, *args, **kwargs)


class _RunnerHook(Hook):
    def before_train(self, runner: FusionRunner) -> None:
        _check_classes(runner, runner.train_dataloader)

    def before_val(self, runner: FusionRunner) -> None:
        _check_classes(runner, runner.val_dataloader)
        # Each process gathers its own BatchNorm statistics, but the checkpoint holds the first one's.
        for buffer in runner.model.buffers():
            broadcast(buffer)

    def before_test(self, runner: FusionRunner) -> None:
        _check_classes(runner, runner.test_dataloader)

    def before_train_epoch(self, runner: FusionRunner) -> None:
        # A resumed run would otherwise replay the first epoch's random numbers.
        set_random_seed(hash((runner.seed, runner.epoch, get_rank())) % 2**32)

    def before_save_checkpoint(self, runner: FusionRunner, checkpoint: dict[str, Any]) -> None:
        drop_logs(checkpoint)


def _recency(checkpoint: Path) -> tuple[int, int, str]:
    return checkpoint.stat().st_mtime_ns, len(checkpoint.name), checkpoint.name


def _check_classes(runner: FusionRunner, loader: Any) -> None:
    meta = loader.dataset.metainfo
    if tuple(meta["classes"]) != runner.detector.classes:
        raise InputError(
            f"model.classes is {list(runner.detector.classes)}, but {meta.get('manifest', 'the dataset')} has "
            f"{list(meta['classes'])}. Set model.classes to that list, in that order."
        )
