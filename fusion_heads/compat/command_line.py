"""What the user typed after `mim train` or `mim test`.

MMDetection's scripts hand the runner a config with all of it merged in. By then a mistyped key looks like any other,
the default work folder looks like a chosen one, and a bare `--resume` has cleared `load_from`.
"""

import sys
from argparse import ArgumentParser
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mmengine.config import Config, DictAction


@dataclass(frozen=True)
class CommandLine:
    options: dict[str, Any]
    work_dir: str | None


def command_line(cfg: Config) -> CommandLine:
    """Empty unless this process was started with the config's file as an argument."""
    parser = ArgumentParser(add_help=False)
    parser.add_argument("--cfg-options", nargs="+", action=DictAction, default={})
    parser.add_argument("--work-dir")
    typed, _ = parser.parse_known_args(sys.argv[1:] if cfg.filename in sys.argv else [])
    return CommandLine(typed.cfg_options, typed.work_dir)


def as_given(cfg: Config, key: str) -> Any:
    """A top-level value as `--cfg-options` or else the config's file has it, before the script changed it."""
    options = command_line(cfg).options
    if key in options:
        return options[key]
    return Config.fromfile(cfg.filename).get(key) if cfg.filename and Path(cfg.filename).is_file() else None


def has_default_work_dir(cfg: Config) -> bool:
    """Whether the script made up `work_dir`, from the name of the config's file."""
    if not cfg.filename or cfg.work_dir != f"./work_dirs/{Path(cfg.filename).stem}":
        return False
    return command_line(cfg).work_dir is None and as_given(cfg, "work_dir") is None
