"""Reading one of our configs outside `mim`, and asking what it holds."""

import copy
import json
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.utils import import_modules_from_strings

from fusion_heads.config_files import dataset_of, resolve_config, streams_of
from fusion_heads.errors import InputError
from fusion_heads.models.config_keys import check_options
from fusion_heads.models.detectors.fusion_detector import used_modalities
from fusion_heads.models.detectors.late_fusion import rule_of


def read_config(path: str | Path, options: dict[str, Any] | None = None) -> Config:
    """The config at `path`, or the shipped one of that path, with `options` (dotted key -> value) applied.

    An option that nothing reads is refused.
    """
    cfg = resolve_config(path)
    in_file = cfg.to_dict()
    try:
        cfg.merge_from_dict(copy.deepcopy(options or {}))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path}: the options do not fit this config: {error}") from None
    try:
        import_modules_from_strings(**(cfg.get("custom_imports") or {"imports": []}))
    except ImportError as error:
        raise InputError(f"{path}: custom_imports: {error}. Put the module's folder on PYTHONPATH.") from error
    check_options(path, in_file, cfg.to_dict(), options or {})
    return cfg


def modalities_of(model: dict[str, Any]) -> list[str]:
    """The modalities that a config's model takes, each once. A late rule may take the maps besides its members'."""
    names = used_modalities(streams_of(model), model["sensors"])
    if "members" in model and rule_of(model).masks and "maps" not in names:
        names.append("maps")
    return names


def makes_maps(cfg: Config) -> bool:
    """Whether the modality `maps` is made from masks."""
    return bool(dataset_of(cfg, "val").get("maps"))


def plain(section: Any) -> Any:
    """A part of a config as JSON would hold it, so that a tuple equals a list. A class or function becomes its name."""
    return json.loads(json.dumps(section, default=_name))


def _name(value: Any) -> str:
    return str(value) if isinstance(value, Path) else getattr(value, "__name__", type(value).__name__)
