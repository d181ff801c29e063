"""Where the configs, cards and studies are: inside an installed wheel, or at the top of a checkout."""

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
