"""The robustness sweep of one trained model, outside any study."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from mmengine.config import Config

from fusion_heads.models.configs import makes_maps, modalities_of
from fusion_heads.study.faults import faults_of
from fusion_heads.study.jobs.runners import config_for_test, run_test


def sweep(cfg: Config, checkpoint: str, split: str) -> Iterator[tuple[str, dict[str, float]]]:
    """The scores with every sensor intact, and then with each fault of each sensor."""
    with tempfile.TemporaryDirectory() as folder:
        for fault in (None, *faults_of(modalities_of(cfg.model), makes_maps(cfg))):
            yield " ".join(fault or ["intact"]), run_test(config_for_test(cfg, checkpoint, split, fault), Path(folder))
