"""Building shipped models and batches for tests."""

import itertools
from pathlib import Path

import mmdet
import pytest
import torch
from mmdet.registry import DATASETS, MODELS
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import init_default_scope

from fusion_heads import shipped
from fusion_heads.models.engine.runner import FusionRunner

CONFIGS = shipped.ROOT / "mm_configs"
STOCK = Path(mmdet.__file__).parent / ".mim" / "configs"
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")),
]
_NUMBERS = itertools.count()


def config(name, **options):
    """Options spell dots as double underscores."""
    cfg = Config.fromfile(CONFIGS / f"{name}.py")
    cfg.merge_from_dict({key.replace("__", "."): value for key, value in options.items()})
    return cfg


def build(cfg):
    init_default_scope("mmdet")
    torch.manual_seed(0)
    model = MODELS.build(cfg.model)
    model.init_weights()
    return model


def batch(cfg, split="train", count=2):
    init_default_scope("mmdet")
    dataset = DATASETS.build(cfg[f"{split}_dataloader"].dataset)
    return pseudo_collate([dataset[index] for index in range(count)])


def runner(name, folder, **options):
    defaults = {"work_dir": str(folder), "train_cfg__max_epochs": 1, "log_level": "ERROR"}
    # MMEngine keeps one message hub for each experiment name, for the life of the process.
    return FusionRunner.from_cfg(config(name, **(defaults | options), experiment_name=f"run{next(_NUMBERS)}"))
