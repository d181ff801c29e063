"""A bare `--resume` clears `load_from`, so a run with no checkpoint yet would start without its weights."""

import sys
from pathlib import Path

from mmengine.config import Config


def cleared_load_from(cfg: Config) -> str | None:
    """The `load_from` that the user gave, in `--cfg-options` or in the config file, before `train.py` cleared it."""
    for argument in reversed(sys.argv):
        key, _, value = argument.removeprefix("--cfg-options=").partition("=")
        if key == "load_from":
            return None if value == "None" else value.strip("'\"")
    if cfg.filename and Path(cfg.filename).is_file():
        return Config.fromfile(cfg.filename).get("load_from")
    return None
