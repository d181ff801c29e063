"""Importing users' rules, from a file, a module or an installed package."""

import importlib
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

from fusion_heads.errors import InputError
from fusion_heads.files import digest

ENTRY_POINTS = "fusion_heads.rules"


def load_plugins(names: Iterable[str], folder: Path = Path()) -> None:
    """Import each module name, or each `.py` file relative to `folder`, once."""
    for name in names:
        try:
            if name.endswith(".py"):
                _import_file((folder / name).resolve(strict=True))
            else:
                importlib.import_module(name)
        except (ImportError, OSError, SyntaxError) as error:
            raise InputError(f"Cannot load the plug-in {name}: {error}. Give a .py file or a module's name.") from None


def load_installed_plugins() -> None:
    from importlib.metadata import entry_points  # slow to import, and needed only for a name that is not built in

    for entry in entry_points(group=ENTRY_POINTS):
        entry.load()


def _import_file(path: Path) -> None:
    name = f"{path.stem}_{digest(str(path))}"
    spec = importlib.util.spec_from_file_location(name, path)
    if name in sys.modules or spec is None or spec.loader is None:
        return
    sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(sys.modules[name])
    except BaseException:
        del sys.modules[name]
        raise
