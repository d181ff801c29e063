"""Fitting a stock recipe to fewer epochs or smaller images. It states both in many places, which must agree."""

from typing import Any

from mmengine.config import ConfigDict

from fusion_heads.errors import InputError
from fusion_heads.stock.pipelines import sections

_SIZES = ("img_scale", "scale", "scales", "crop_size", "size", "border", "random_size_range")


def set_epochs(cfg: ConfigDict, epochs: int) -> None:
    """Move every epoch that the config names to the same fraction of the run. Counts of iterations stay."""
    if "max_epochs" not in cfg.train_cfg or not isinstance(epochs, int) or epochs < 1:
        raise InputError(
            f"to_fusion: epochs={epochs!r} needs a whole number from 1, and a config that trains by epoch."
        )
    stock_epochs = cfg.train_cfg.max_epochs

    def moved(epoch: int) -> int:
        """What happened during the run still does, however short it becomes."""
        new = round(epoch * epochs / stock_epochs)
        return min(max(new, 1), epochs - 1) if 0 < epoch < stock_epochs else new

    cfg.train_cfg.max_epochs = epochs
    cfg.train_cfg.val_interval = max(1, moved(cfg.train_cfg.get("val_interval", 1)))
    if cfg.train_cfg.get("dynamic_intervals"):
        cfg.train_cfg.dynamic_intervals = [(moved(start), every) for start, every in cfg.train_cfg.dynamic_intervals]
    checkpoint = cfg.get("default_hooks", {}).get("checkpoint")
    if checkpoint and checkpoint.get("by_epoch", True) and checkpoint.get("interval", -1) > 0:
        checkpoint.interval = max(1, moved(checkpoint.interval))
    for hook in cfg.get("custom_hooks") or ():
        for key in hook.keys() & {"switch_epoch", "num_last_epochs", "begin_epoch"}:
            hook[key] = moved(hook[key])

    schedulers = cfg.get("param_scheduler") or []
    kept = []
    for scheduler in [schedulers] if isinstance(schedulers, dict) else schedulers:
        if scheduler.get("by_epoch", True):
            for key in scheduler.keys() & {"begin", "end", "T_max", "step_size"}:
                scheduler[key] = moved(scheduler[key])
            if "milestones" in scheduler:
                scheduler["milestones"] = [moved(epoch) for epoch in scheduler["milestones"]]
            if scheduler.get("begin", 0) == scheduler.get("end"):
                continue  # a phase too short to have an epoch
        kept.append(scheduler)
    cfg.param_scheduler = kept


def scale_images(cfg: ConfigDict, factor: float) -> None:
    if factor <= 0:
        raise InputError(f"to_fusion: image_scale is {factor}. Give a positive factor.")
    loaders = [cfg[key] for key in cfg if key.endswith("_dataloader")]
    for step in sections([*loaders, cfg.get("custom_hooks"), cfg.model.get("data_preprocessor")]):
        if "relative" not in step.get("crop_type", ""):
            for key in step.keys() & set(_SIZES):
                step[key] = _scaled(step[key], factor)


def _scaled(size: Any, factor: float) -> Any:
    if isinstance(size, list | tuple):
        return type(size)(_scaled(inner, factor) for inner in size)
    return None if size is None else round(size * factor)
