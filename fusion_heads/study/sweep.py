"""The robustness sweep of one trained model, outside any study."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from mmengine.config import Config

from fusion_heads.maps.misalignment import CONDITIONS
from fusion_heads.models.configs import makes_maps, modalities_of
from fusion_heads.models.datasets.transforms.corruptions import FAULTS
from fusion_heads.study.running import Fault, config_for_test, run_test


def faults_of(modalities: list[str], maps_from_masks: bool) -> list[Fault]:
    kinds = {"maps": tuple(CONDITIONS)} if maps_from_masks else {}
    return [(name, fault) for name in modalities for fault in kinds.get(name, FAULTS)]


def sweep(cfg: Config, checkpoint: str, split: str) -> Iterator[tuple[str, dict[str, float]]]:
    """The scores with every sensor intact, and then with each fault of each sensor."""
    with tempfile.TemporaryDirectory() as folder:
        for fault in (None, *faults_of(modalities_of(cfg.model), makes_maps(cfg))):
            yield " ".join(fault or ["intact"]), run_test(config_for_test(cfg, checkpoint, split, fault), Path(folder))
