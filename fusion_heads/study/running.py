"""Runners that keep to their own folder and log, so that one process can run many."""

import copy
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from fusion_heads.models.datasets.transforms.corruptions import (
    with_fault,  # first: it explains an OpenCV that MMEngine cannot import
)

# isort: split
from mmengine.config import Config
from mmengine.utils import import_modules_from_strings

from fusion_heads.models.engine.runner import FusionRunner

Fault = tuple[str, str]  # a modality, and what is wrong with it


@contextmanager
def quiet_runner(cfg: Config, folder: Path) -> Iterator[FusionRunner]:
    import_modules_from_strings(**cfg.custom_imports)  # a worker gets the config without having read its file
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
        cfg[f"{split}_dataloader"].dataset.maps[key] = str(value) if isinstance(value, Path) else value
    cfg.test_dataloader = with_fault(cfg, split, *fault) if fault else cfg[f"{split}_dataloader"]
    cfg.test_evaluator = cfg[f"{split}_evaluator"]
    return cfg


def run_test(cfg: Config, folder: Path, out: Path | None = None) -> dict[str, float]:
    """What `mim test` would log. The detections are saved in `out`."""
    cfg.test_evaluator = dict(cfg.test_evaluator, out=out and str(out))
    with quiet_runner(cfg, folder) as runner:
        return runner.test()
