"""How frames that are in no dataset must be read and cut, to look like a checkpoint's training frames."""

import logging
from contextlib import suppress
from typing import Any

from mmengine.config import Config
from mmengine.logging import print_log

from fusion_heads import shipped
from fusion_heads.config_files import dataset_of
from fusion_heads.data.manifest import SPLITS, Manifest
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError
from fusion_heads.models.configs import modalities_of
from fusion_heads.models.datasets.dataset import open_manifest
from fusion_heads.models.engine.inputs import Inputs


def how_to_read(cfg: Config, inputs: Inputs) -> tuple[dict[str, dict[str, Any]], Tiling | None]:
    """Each modality's pixel format, and the tiling.

    Bare weights and checkpoints of release 0.2 leave these open. The config's dataset then says, if it is prepared.
    If it is not, the formats are those of `model.sensors`, and the tiling is that of the dataset's shipped card.
    """
    manifest = _prepared(cfg) if inputs.tiling is None or not inputs.formats else None
    formats = {}
    for name in modalities_of(cfg.model):
        sensor = cfg.model.sensors[name]
        formats[name] = {"channels": len(sensor["mean"]), "dtype": sensor.get("dtype", "uint8")}
        if name in inputs.formats:
            formats[name] |= inputs.formats[name]
        elif manifest is not None:
            formats[name] |= manifest.modalities.get(name, {})
    if inputs.tiling is not None:
        stored: Any = inputs.tiling
        return formats, Tiling(**stored) if stored else None
    return formats, Tiling.of_manifest(manifest) if manifest else _tiling_of_card(inputs.dataset)


def _prepared(cfg: Config) -> Manifest | None:
    for split in reversed(SPLITS):
        if dataset := dataset_of(cfg, split):
            with suppress(InputError):
                return open_manifest(dataset["name"], dataset["split"], dataset.get("data_root"))
    return None


def _tiling_of_card(dataset: str | None) -> Tiling | None:
    card = shipped.CARDS / f"{dataset}.yaml"
    tiling = load_card(str(card)).tiling if card.is_file() else None
    if tiling is not None:
        print_log(
            f"The checkpoint does not say how its scenes were cut, so they are cut as the {dataset} card says: "
            f"{tiling}. If they were cut otherwise, set FUSION_HEADS_DATA to the folder with that prepared dataset.",
            "current",
            logging.WARNING,
        )
    return tiling
