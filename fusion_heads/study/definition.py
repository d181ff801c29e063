"""A study: the rows to compare, read from YAML."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fusion_heads import shipped
from fusion_heads.data.manifest import dataset_folder
from fusion_heads.errors import InputError
from fusion_heads.files import check_keys, read_yaml
from fusion_heads.late.plugins import load_plugins
from fusion_heads.late.registry import find_rule


@dataclass(frozen=True)
class TrainedRow:
    name: str
    config: str  # as the study gives it
    path: Path
    cfg_options: dict[str, Any]
    sweep: bool = False


@dataclass(frozen=True)
class LateRow:
    name: str
    rule: str
    sources: list[str]
    options: dict[str, Any]  # as the study gives them
    calibrate: bool
    sweep: bool = False


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    about: str
    generated: bool  # whether its data is
    rows: list[TrainedRow | LateRow]
    data_root: Path | None = None  # in place of $FUSION_HEADS_DATA/<dataset>


def load_study(name: str) -> Study:
    """Read a study by path, or by name: a shipped one, or the one that `prepare` wrote for a dataset.

    Every mistake in it is found before anything trains.
    """
    path = shipped.find(name, shipped.STUDIES, dataset_folder(name) / "study.yaml")
    study = read_yaml(path)
    check_keys(path, study, {"rows"}, {"name", "title", "about", "generated", "cfg_options", "plugins"})
    load_plugins(study.get("plugins", []), path.parent)
    if not isinstance(study["rows"], dict) or not study["rows"]:
        raise InputError(f"{path}: rows must map each row's name to its config, or to its rule and sources.")
    rows: list[TrainedRow | LateRow] = []
    for key, row in study["rows"].items():
        where = f"{path}: row {key!r}"
        if isinstance(row, dict) and "rule" in row:
            rows.append(_late_row(where, str(key), row, [r.name for r in rows if isinstance(r, TrainedRow)]))
        else:
            check_keys(where, row, {"config"}, {"cfg_options", "sweep"})
            options = study.get("cfg_options", {}) | row.get("cfg_options", {})
            config = _find_config(where, row["config"], path)
            rows.append(TrainedRow(str(key), row["config"], config, options, bool(row.get("sweep"))))
    title, about = str(study.get("title", path.stem)), str(study.get("about", ""))
    return Study(str(study.get("name", path.stem)), title, about, bool(study.get("generated")), rows)


def _find_config(where: str, config: str, study: Path) -> Path:
    for folder in (study.parent, Path(), shipped.ROOT):
        if (folder / config).is_file():
            return folder / config
    raise InputError(f"{where}: no config {config} beside the study, in this folder or among the shipped ones.")


def _late_row(where: str, name: str, row: dict[str, Any], trained: list[str]) -> LateRow:
    check_keys(where, row, {"rule", "sources"}, {"options", "calibrate", "sweep"})
    sources = row["sources"]
    if not isinstance(sources, list) or not sources or any(str(source) not in trained for source in sources):
        raise InputError(f"{where}: sources must list trained rows above it ({', '.join(trained)}).")
    try:
        find_rule(row["rule"]).options(row.get("options", {}))
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    flags = {key: bool(row.get(key)) for key in ("calibrate", "sweep")}
    if all(flags.values()):
        raise InputError(f"{where}: a sweep scores validation, which a calibrated row is fitted on. Drop one of them.")
    return LateRow(name, row["rule"], [str(source) for source in sources], row.get("options", {}), **flags)
