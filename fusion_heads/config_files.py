"""Reading a config as data. Nothing here imports torch or the config's `custom_imports`."""

import warnings
from pathlib import Path
from typing import Any

from mmengine.config import Config

from fusion_heads import shipped
from fusion_heads.errors import InputError


def resolve_config(path: str | Path) -> Config:
    """The config at `path`, or the shipped one of that path, with its bases merged in."""
    file = next((candidate for candidate in (Path(path), shipped.ROOT / path) if candidate.is_file()), None)
    if file is None or file.suffix != ".py":
        raise InputError(f"{path}: no such config. Give a .py file, such as mm_configs/msrs/early_r18.py.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pkg_resources is deprecated")
        cfg = Config.fromfile(file, import_custom_modules=False)
    if "sensors" not in cfg.get("model", {}):
        raise InputError(f"{path}: has no model.sensors. Use a config that inherits one of ours.")
    return cfg


def streams_of(model: dict[str, Any]) -> list[list[str]]:
    """The streams of a config's model, or of all its members."""
    detectors = model["members"].values() if "members" in model else [model]
    return [list(stream) for detector in detectors for stream in detector["streams"]]


def dataset_of(cfg: Any, split: str) -> dict[str, Any]:
    """The config of a split's dataset, or of the first one inside wrappers. It is empty if there is none."""
    dataset = (cfg.get(f"{split}_dataloader") or {}).get("dataset") or {}
    while "dataset" in dataset or "datasets" in dataset:
        dataset = dataset["dataset"] if "dataset" in dataset else dataset["datasets"][0]
    return dataset


def backbone_weights(model: dict[str, Any]) -> list[str]:
    """Where the weights are that the backbones of a config's model start from."""
    detectors = [model, *model.get("members", {}).values()]
    inits = [detector.get("backbone", {}).get("init_cfg") for detector in detectors]
    return [init["checkpoint"] for init in inits if isinstance(init, dict) and "checkpoint" in init]
