"""Where the configs, cards and studies are: inside an installed wheel, or at the top of a checkout."""

import shutil
import tempfile
from pathlib import Path

from fusion_heads.errors import InputError

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent
CARDS = ROOT / "datasets"
STUDIES = ROOT / "benchmark" / "studies"


def find(name: str, folder: Path, *also: Path) -> Path:
    """The YAML file at the path `name`, or else the shipped one of that name, or else one of `also`."""
    for path in (Path(name), folder / f"{name}.yaml", *also):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in folder.glob("*.yaml")))
    raise InputError(f"{name}: no such file. Give a path to a YAML file or one of: {names}.")


def copy_configs(out: Path) -> None:
    """`mim` takes a config by its path alone, so an installed wheel's are copied to where the user works."""
    if out.exists():
        raise InputError(f"{out}: is there already, and may hold your edits. Remove it, or give another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as scratch:
        copy = Path(scratch, "configs")
        shutil.copytree(ROOT / "mm_configs", copy, ignore=shutil.ignore_patterns("__pycache__"))
        copy.rename(out)
