"""MMEngine's runner, with checkpoints that are safe to load, whole when saved, and checked against the run."""

import copy
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import broadcast, get_rank, is_distributed, master_only
from mmengine.hooks import EMAHook, Hook
from mmengine.model import is_model_wrapper, revert_sync_batchnorm
from mmengine.registry import RUNNERS
from mmengine.runner import Runner, set_random_seed
from torch import nn
from torch.utils.data import DataLoader

from fusion_heads.compat.checkpoints import drop_logs, load_from_safe
from fusion_heads.compat.command_line import as_given, command_line
from fusion_heads.compat.devices import check_cuda
from fusion_heads.compat.distributed import start_on_cpu
from fusion_heads.compat.private import drop_validation, mark_loaded, set_start
from fusion_heads.config_files import dataset_of
from fusion_heads.data.manifest import Manifest, load_manifest
from fusion_heads.errors import InputError
from fusion_heads.files import replacing
from fusion_heads.models.backbones.multi_stream import FusionBackbone
from fusion_heads.models.configs import read_config
from fusion_heads.models.engine.caps import Caps
from fusion_heads.models.engine.checkpoints import load_weights, restore, use_statistics
from fusion_heads.models.engine.divergence import DivergenceHook
from fusion_heads.models.engine.inputs import Inputs, allowed_changes, config_inputs
from fusion_heads.models.engine.loaders import tuned_loader
from fusion_heads.models.engine.metric import ManifestMetric
from fusion_heads.models.engine.new_layers import give_new_layers_the_full_rate
from fusion_heads.models.engine.optimizer import tuned
from fusion_heads.models.engine.precision import resolve
from fusion_heads.models.engine.same_run import Settings, difference, run_settings
from fusion_heads.models.engine.work_folder import CheckpointFolder, work_dir_of


@RUNNERS.register_module()
class FusionRunner(Runner):
    """Chosen by `runner_type` in a config."""

    inputs: Inputs | None = None  # what the model is being trained to take
    recipe: Settings | None = None
    _split = "test"  # the one that a checkpoint is being loaded for

    @classmethod
    def from_cfg(cls, cfg: Config) -> "FusionRunner":
        check_cuda()
        if options := command_line(cfg).options:
            read_config(cfg.filename, options)  # refuses a key that nothing reads
        cfg = copy.deepcopy(cfg)
        cfg.work_dir = work_dir_of(cfg)
        if (cfg.get("optim_wrapper") or {}).get("type") == "AmpOptimWrapper":
            # --amp asks for fp16 everywhere, in which RoI areas overflow, and it asserts on a CPU.
            cfg.optim_wrapper.type = "OptimWrapper"
            cfg.optim_wrapper.pop("loss_scale", None)
            cfg.model.precision = "auto"
        runner = super().from_cfg(cfg)
        runner.register_hook(_RunnerHook())
        runner.register_hook(DivergenceHook())
        runner.logger.info(f"Computing in {runner.precision} on {get_device()}")
        return runner

    @property
    def detector(self) -> Any:
        return self.model.module if is_model_wrapper(self.model) else self.model

    @property
    def precision(self) -> str:
        """The lowest precision in use: fp16, bf16 or fp32."""
        device = next(self.model.parameters()).device
        modules = [module for module in self.detector.modules() if getattr(module, "precision", None)]
        used = {resolve(module.precision, device) for module in modules}
        return next((name for name in ("fp16", "bf16") if name in used), "fp32")

    @property
    def checkpoint_folder(self) -> CheckpointFolder:
        return CheckpointFolder(self.cfg, self.work_dir)

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if self.launcher in ("pytorch", "slurm") and get_device() == "cpu" and not is_distributed():
            start_on_cpu(self.launcher, env_cfg.get("dist_cfg", {}))
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and get_device() == "cpu" and model_wrapper_cfg is None:
            model = revert_sync_batchnorm(model)  # it needs a GPU
            unused = self.cfg.get("find_unused_parameters", False)
            model_wrapper_cfg = {"device_ids": None, "broadcast_buffers": False, "find_unused_parameters": unused}
        return super().wrap_model(model_wrapper_cfg, model)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if not isinstance(optim_wrapper, dict):
            return super().build_optim_wrapper(optim_wrapper)
        custom_keys = (optim_wrapper.get("paramwise_cfg") or {}).get("custom_keys")
        built = super().build_optim_wrapper(
            tuned(optim_wrapper, self.precision, self.cfg.model.get("layers") != "stock")
        )
        if custom_keys:
            give_new_layers_the_full_rate(built.optimizer, self.detector, custom_keys)
        return built

    @staticmethod
    def build_dataloader(dataloader: Any, seed: int | None = None, diff_rank_seed: bool = False) -> DataLoader:
        loader = tuned_loader(dataloader) if isinstance(dataloader, dict) else dataloader
        return Runner.build_dataloader(loader, seed, diff_rank_seed)

    def train(self) -> nn.Module:
        self._split = "train"
        manifests = _manifests(self.train_dataloader.dataset)
        self.inputs = config_inputs(self.cfg, "train", next(iter(manifests), None))
        self.recipe = run_settings(self.cfg, manifests)
        if manifests and self._lacks_validation(manifests[0]):
            self.logger.info(f"{manifests[0].path.parent} has no held-out frames, so nothing is scored in training.")
            drop_validation(self)
        with self.checkpoint_folder.held():
            self._choose_start(self.recipe)
            self.dump_config()
            return super().train()

    def val(self) -> dict[str, float]:
        self._split = "val"
        return super().val()

    def test(self) -> dict[str, float]:
        self._split = "test"
        return super().test()

    def load_checkpoint(self, filename: str, map_location: Any = "cpu") -> dict[str, Any]:
        resuming = self._split == "train" and self.cfg.get("resume")
        inputs = None
        if resuming:
            checkpoint = self._restore_to_resume(filename)
            inputs = self.inputs
        elif self._split == "train":
            checkpoint = load_weights(self.detector, filename, fine_tune=True).get(filename, {})
        else:
            manifests = _manifests(getattr(self, f"{self._split}_dataloader").dataset)
            given = config_inputs(self.cfg, self._split, next(iter(manifests), None))
            checkpoint, inputs = restore(self.detector, filename, given, allowed_changes(self.cfg))
        # EMAHook fills its own copy of the model from this key, which may be missing or made for another model.
        checkpoint["state_dict"] = self.detector.state_dict()
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        for hook in self.hooks:
            if isinstance(hook, EMAHook) and inputs is not None:
                use_statistics(hook.ema_model, inputs)
        if resuming:  # EMAHook has taken the averaged weights, and put those that were being trained in their place
            self.detector.load_state_dict(checkpoint["state_dict"])
        mark_loaded(self)
        self.logger.info(f"Loaded {filename}")
        return checkpoint

    def dump_config(self) -> None:
        """Only a run that may train here writes the folder's config, and never over the user's own file."""
        is_source = self.cfg.filename and Path(self.cfg.filename).resolve().parent == Path(self.work_dir).resolve()
        if self._split == "train" and not is_source:
            super().dump_config()

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        with replacing(Path(out_dir, filename)) as scratch:
            super().save_checkpoint(str(scratch.parent), scratch.name, *args, **kwargs)

    def _lacks_validation(self, train: Manifest) -> bool:
        """Whether the config validates on the training dataset's own val split, and that has none."""
        training, validation = (dataset_of(self.cfg, split) for split in ("train", "val"))
        is_own = all(training.get(key) == validation.get(key) for key in ("name", "data_root"))
        return is_own and validation.get("split") == "val" and not train.path.with_name("val.json").exists()

    def _choose_start(self, recipe: Settings) -> None:
        """Resume the named checkpoint or the folder's newest, or else begin from the initial weights."""
        resume, load_from = bool(self.cfg.get("resume")), self.cfg.get("load_from")
        named = load_from if resume else None
        if resume:
            load_from = as_given(self.cfg, "load_from")
            recipe["load_from"] = None if load_from == named else load_from
        folder = self.checkpoint_folder
        newest = folder.newest()
        # To name a checkpoint in the folder is to say that the run there is this one.
        if newest and not (named and Path(named).resolve().parent == folder.path.resolve()):
            self._check_same_run(newest, recipe, resume)
        if resume and (named or newest):
            load_from = named or str(newest)
        else:
            resume = False
        self.cfg.resume = resume
        set_start(self, load_from, resume)
        if load_from is not None:
            for module in self.detector.modules():
                if isinstance(module, FusionBackbone):
                    module.is_init = True  # the checkpoint must fill it, so nothing is downloaded

    def _check_same_run(self, newest: Path, recipe: Settings, resume: bool) -> None:
        if cause := difference(self.cfg, recipe, load_from_safe(str(newest)), resume):
            raise InputError(
                f"{newest}: belongs to another run: {cause}. Give another --work-dir, or remove that run's "
                f"checkpoints. To go on from it with this config all the same, give --resume {newest}"
            )

    def _restore_to_resume(self, filename: str) -> dict[str, Any]:
        assert self.inputs is not None and self.recipe is not None
        # The scale in question is the test pipeline's, which training does not use.
        checkpoint, self.inputs = restore(self.detector, filename, self.inputs, allowed_changes(self.cfg) | {"scale"})
        if not {"meta", "message_hub"} <= checkpoint.keys():
            raise InputError(f"{filename}: holds weights only, so it cannot be resumed. Give it as load_from.")
        self.recipe["load_from"] = checkpoint["meta"].get("fusion_heads_recipe", self.recipe).get("load_from")
        return checkpoint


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
        for metric in runner.test_evaluator.metrics:
            if isinstance(metric, ManifestMetric):
                metric.model_caps = Caps(runner.detector)

    def before_train_epoch(self, runner: FusionRunner) -> None:
        # A resumed run would otherwise replay the first epoch's random numbers.
        set_random_seed(hash((runner.seed, runner.epoch, get_rank())) % 2**32)

    def before_save_checkpoint(self, runner: FusionRunner, checkpoint: dict[str, Any]) -> None:
        drop_logs(checkpoint)
        if runner.inputs is not None:
            checkpoint["meta"].update(fusion_heads_inputs=runner.inputs.stored(), fusion_heads_recipe=runner.recipe)


def _manifests(dataset: Any) -> list[Manifest]:
    """Those of a dataset, or of the datasets that it wraps."""
    if hasattr(dataset, "datasets"):
        return [manifest for inner in dataset.datasets for manifest in _manifests(inner)]
    if hasattr(dataset, "dataset"):
        return _manifests(dataset.dataset)
    if "manifest" not in dataset.metainfo:
        return []
    path = Path(dataset.metainfo["manifest"])
    return [load_manifest(path.parent, path.stem)]


def _check_classes(runner: FusionRunner, loader: Any) -> None:
    meta = loader.dataset.metainfo
    if tuple(meta["classes"]) != runner.detector.classes:
        raise InputError(
            f"model.classes is {list(runner.detector.classes)}, but {meta.get('manifest', 'the dataset')} has "
            f"{list(meta['classes'])}. Set model.classes to that list, in that order."
        )
