"""Reading one of our configs outside `mim`."""

import copy
import warnings
from pathlib import Path
from typing import Any

from mmengine.config import Config

from fusion_heads import shipped
from fusion_heads.errors import InputError
from fusion_heads.late.plugins import load_plugins
from fusion_heads.late.registry import find_rule
from fusion_heads.models.config_keys import check_options
from fusion_heads.models.detectors.fusion_detector import used_modalities


def read_config(path: str | Path, options: dict[str, Any] | None = None) -> Config:
    """The config at `path`, or the shipped one of that path, with `options` (dotted key -> value) applied."""
    found = next((candidate for candidate in (Path(path), shipped.ROOT / path) if candidate.is_file()), None)
    if found is None or found.suffix != ".py":
        raise InputError(f"{path}: no such config. Give a .py file, such as mm_configs/msrs/early_r18.py.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "pkg_resources is deprecated")
        cfg = Config.fromfile(found)
    in_file = cfg.to_dict()
    try:
        cfg.merge_from_dict(copy.deepcopy(options or {}))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: the options do not fit this config: {error}") from None
    check_options(path, in_file, cfg.to_dict(), options or {})
    if "sensors" not in cfg.get("model", {}):
        raise InputError(f"{path}: has no model.sensors. Use a config that inherits one of ours.")
    return cfg


def streams_of(model: dict[str, Any]) -> list[list[str]]:
    """The streams of a config's model, or of all its members."""
    return [stream for member in model.get("members", {"": model}).values() for stream in member["streams"]]


def modalities_of(model: dict[str, Any]) -> list[str]:
    """The modalities that a config's model takes, each once. A late rule may take the maps besides its members'."""
    names = used_modalities(streams_of(model), model["sensors"])
    load_plugins(model.get("plugins", ()))
    return list(dict.fromkeys([*names, "maps"])) if "rule" in model and find_rule(model["rule"]).masks else names


def makes_maps(cfg: Config) -> bool:
    """Whether the modality `maps` is made from masks."""
    return bool(cfg.val_dataloader.dataset.get("maps"))
