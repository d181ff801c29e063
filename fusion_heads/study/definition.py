"""A study: the rows to compare, read from YAML."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fusion_heads import shipped
from fusion_heads.data.manifest import SPLITS, dataset_folder
from fusion_heads.errors import InputError
from fusion_heads.files import check_keys
from fusion_heads.late.plugins import load_plugins
from fusion_heads.late.registry import find_rule
from fusion_heads.maps.misalignment import Misalignment
from fusion_heads.yaml_files import read_yaml

_SHARED = {"sweep", "control", "single_seed", "note"}


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    sources: list[str] = field(default_factory=list)  # the rows whose detections or weights it is made from
    sweep: bool | list[str] = False  # whether to spoil each modality, or which ones
    control: bool = False
    single_seed: bool = False
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class TrainedRow(Row):
    config: str  # as the study gives it
    path: Path
    cfg_options: dict[str, Any]
    start: str | None = None  # the row whose trained weights it starts from
    seed_offset: int = 0


@dataclass(frozen=True, kw_only=True)
class RealignedRow(Row):
    """The first source's detector, given shifted masks that the second source's detections move back."""


@dataclass(frozen=True, kw_only=True)
class LateRow(Row):
    rule: str
    options: dict[str, Any]  # as the study gives them
    calibrate: bool
    maps: dict[str, Any]  # the misalignment, for a rule that takes masks


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    about: str
    generated: bool  # whether its data is
    rows: list[Row]
    heat_map: bool | str = False  # or the name of a study whose spread between seeds it draws and borrows
    data_root: Path | None = None  # in place of $FUSION_HEADS_DATA/<dataset>


def load_study(name: str) -> Study:
    """Read a study by path, or by name: a shipped one, or the one that `prepare` wrote for a dataset.

    Every mistake in it is found before anything trains.
    """
    path = shipped.find(name, shipped.STUDIES, dataset_folder(name) / "study.yaml")
    study = read_yaml(path)
    check_keys(path, study, {"rows"}, {"name", "title", "about", "generated", "cfg_options", "plugins", "heat_map"})
    load_plugins(study.get("plugins", []), path.parent)
    if not isinstance(study["rows"], dict) or not study["rows"]:
        raise InputError(f"{path}: rows must map each row's name to its config, or to its rule and sources.")
    rows: dict[str, Row] = {}
    for key, entry in study["rows"].items():
        reader = _RowReader(path, str(key), entry, rows)
        if isinstance(entry, dict) and "rule" in entry:
            rows[str(key)] = reader.late()
        elif isinstance(entry, dict) and "realign" in entry:
            rows[str(key)] = reader.realigned()
        else:
            rows[str(key)] = reader.trained(_mapping(path, study, "cfg_options"))
    heat_map = study.get("heat_map", False)
    return Study(
        name=str(study.get("name", path.stem)),
        title=str(study.get("title", path.stem)),
        about=str(study.get("about", "")),
        generated=bool(study.get("generated")),
        rows=list(rows.values()),
        heat_map=heat_map if isinstance(heat_map, bool) else str(heat_map),
    )


class _RowReader:
    def __init__(self, study: Path, name: str, entry: Any, above: dict[str, Row]) -> None:
        self.study, self.name, self.entry, self.above = study, name, entry, above
        self.where = f"{study}: row {name!r}"

    def trained(self, study_options: dict[str, Any]) -> TrainedRow:
        entry = self.entry
        check_keys(self.where, entry, {"config"}, {"cfg_options", "maps", "start", "seed_offset"} | _SHARED)
        options = study_options | _mapping(self.where, entry, "cfg_options")
        for key, value in _mapping(self.where, entry, "maps").items():
            options |= {f"{split}_dataloader.dataset.maps.{key}": value for split in SPLITS}
        start = self._above("start", [entry["start"]], TrainedRow) if "start" in entry else []
        if type(offset := entry.get("seed_offset", 0)) is not int or offset < 0:
            raise InputError(f"{self.where}: seed_offset must be a whole number from 0 up.")
        return TrainedRow(
            config=entry["config"],
            path=self._config(str(entry["config"])),
            cfg_options=options,
            start=next(iter(start), None),
            seed_offset=offset,
            **self._shared(start),
        )

    def realigned(self) -> RealignedRow:
        check_keys(self.where, self.entry, {"realign", "by"}, _SHARED)
        sources = [self._above(key, [self.entry[key]], TrainedRow)[0] for key in ("realign", "by")]
        return RealignedRow(sources=sources, **self._shared(sources))

    def late(self) -> LateRow:
        entry = self.entry
        check_keys(self.where, entry, {"rule", "sources"}, {"options", "calibrate", "maps"} | _SHARED)
        sources = self._above("sources", entry["sources"], TrainedRow, RealignedRow)
        options, maps = (_mapping(self.where, entry, key) for key in ("options", "maps"))
        check_keys(f"{self.where}: maps", maps, set(), {"shift", "fault"})
        try:
            rule = find_rule(entry["rule"])
            rule.options(options)
            Misalignment(**maps)
        except InputError as error:
            raise InputError(f"{self.where}: {error}") from None
        if maps and not rule.masks:
            raise InputError(f"{self.where}: the rule {rule.name} takes no masks. Remove maps.")
        calibrate = bool(entry.get("calibrate"))
        return LateRow(
            rule=rule.name, sources=sources, options=options, calibrate=calibrate, maps=maps, **self._shared(sources)
        )

    def _shared(self, needs: list[str]) -> dict[str, Any]:
        entry, sweep = self.entry, self.entry.get("sweep", False)
        if not isinstance(sweep, bool | list):
            raise InputError(f"{self.where}: sweep must be true, or a list of modalities.")
        single_seed = bool(entry.get("single_seed")) or any(self.above[name].single_seed for name in needs)
        labels = {"name": self.name, "control": bool(entry.get("control")), "note": str(entry.get("note", ""))}
        return labels | {"sweep": sweep, "single_seed": single_seed}

    def _above(self, key: str, names: Any, *kinds: type) -> list[str]:
        known = [name for name, row in self.above.items() if isinstance(row, kinds)]
        if not isinstance(names, list) or not names or any(str(name) not in known for name in names):
            wanted = "list trained rows" if key == "sources" else "name a trained row"
            raise InputError(f"{self.where}: {key} must {wanted} above it ({', '.join(known)}).")
        return [str(name) for name in names]

    def _config(self, config: str) -> Path:
        for folder in (self.study.parent, Path(), shipped.ROOT):
            if (folder / config).is_file():
                return folder / config
        raise InputError(
            f"{self.where}: no config {config} beside the study, in this folder or among the shipped ones."
        )


def _mapping(where: object, entry: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(value := entry.get(key, {}), dict):
        raise InputError(f"{where}: {key} must map names to values.")
    return value
