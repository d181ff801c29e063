"""The robustness sweep of one trained model, outside any study."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from mmengine.config import Config

from fusion_heads.models.configs import streams_of
from fusion_heads.models.detector import used_modalities
from fusion_heads.models.faults import FAULTS
from fusion_heads.study.running import Fault, score_checkpoint


def faults_of(streams: list[list[str]], sensors: dict[str, dict]) -> list[Fault]:
    return [(modality, fault) for modality in used_modalities(streams, sensors) for fault in FAULTS]


def sweep(cfg: Config, checkpoint: str, split: str) -> Iterator[tuple[str, dict[str, float]]]:
    """The scores with every sensor intact, and then with each fault of each sensor."""
    with tempfile.TemporaryDirectory() as folder:
        for fault in (None, *faults_of(streams_of(cfg.model), cfg.model.sensors)):
            yield " ".join(fault or ["intact"]), score_checkpoint(cfg, checkpoint, split, Path(folder), fault)
