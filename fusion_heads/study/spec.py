"""A study: the rows to compare, read from YAML. See docs/studies.md."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fusion_heads import shipped
from fusion_heads.data.manifest import dataset_folder
from fusion_heads.errors import InputError
from fusion_heads.late.plugins import load_plugins
from fusion_heads.schema import Schema, validated
from fusion_heads.study.inputs import RunInputs
from fusion_heads.study.records.captions import Captions, RowCaption
from fusion_heads.study.records.schema import file_name
from fusion_heads.study.rows import Row, kind_of
from fusion_heads.study.rows.base import Context, Options, RowSpec
from fusion_heads.yaml_files import read_yaml

OneOrMore = Annotated[list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class StudySpec(Schema):
    name: str | None = Field(default=None, min_length=1, description="Names its folders. By default the file's name.")
    title: str | None = None
    about: str = ""
    generated: bool = Field(default=False, description="Whether its data is generated.")
    baseline: OneOrMore = Field(
        default=[], description="The row that gains are over, or the best of several on validation."
    )
    seed_variance_from: str | None = Field(default=None, description="A study whose variance between seeds stands in.")
    heat_map: bool | str = Field(
        default=False, description="A study's name also draws that study's spread between seeds."
    )
    folds: int | None = Field(default=None, ge=2, le=20, description="Cross-validates over the frames of all splits.")
    plugins: OneOrMore = Field(default=[])
    cfg_options: Options = Field(default={})
    config_folder: str | None = Field(default=None, description="Stands before every row's `config`.")
    rows: dict[str, Any] = Field(min_length=1, description="Or, in the file, the path of a YAML file that has them.")


@dataclass(frozen=True)
class Study:
    path: Path
    spec: StudySpec
    row_specs: dict[str, RowSpec]
    data_root: Path | None = None  # in place of $FUSION_HEADS_DATA/<dataset>

    @property
    def name(self) -> str:
        return self.spec.name or self.path.stem

    def is_single_seed(self, row: str) -> bool:
        spec = self.row_specs[row]
        return spec.single_seed or any(map(self.is_single_seed, spec.needs()))

    def rows(self, seed: int, work_dir: Path, inputs: RunInputs) -> dict[str, Row]:
        """Every row for one seed. This reads the configs, and hashes the data and the initial weights."""
        work_folder = work_dir / file_name(self.name)
        context = Context(
            seed, self.path.parent, work_folder, self.spec.cfg_options, self.spec.folds, self.data_root, inputs
        )
        rows: dict[str, Row] = {}
        for name, spec in self.row_specs.items():
            try:
                rows[name] = kind_of(self.spec.rows[name])(name, spec, rows, context)
            except InputError as error:
                raise self.error(name, error) from None
        return rows

    def captions(self) -> Captions:
        shown = self.spec.model_dump(
            include={"about", "generated", "baseline", "seed_variance_from", "heat_map", "folds"}
        )
        rows = {name: RowCaption(note=spec.note, control=spec.control) for name, spec in self.row_specs.items()}
        return Captions(name=self.name, title=self.spec.title or self.path.stem, rows=rows, **shown)

    def error(self, row: str, cause: object) -> InputError:
        return InputError(f"{self.path}: row {row!r}: {cause}")


def read_study(path: Path) -> Study:
    """The study as its file has it. No code is run."""
    content = read_yaml(path)
    if isinstance(content, dict) and isinstance(content.get("rows"), str):
        content["rows"] = read_yaml(path.parent / content["rows"])
    spec = validated(StudySpec, content, path)
    rows = {}
    for name, keys in spec.rows.items():
        if spec.config_folder and isinstance(keys, dict) and "config" in keys:
            keys = keys | {"config": f"{spec.config_folder}/{keys['config']}"}
        rows[name] = validated(kind_of(keys).Spec, keys, f"{path}: row {name!r}")
    for name in spec.baseline:
        if name not in rows:
            raise InputError(f"{path}: baseline names {name!r}, which is no row. Use {', '.join(rows)}.")
    return Study(path, spec, rows)


def load_study(name: str) -> Study:
    """Read a study by path, or by name: a shipped one, or the one that `prepare` wrote for a dataset.

    Its plug-ins are imported, and each row is checked.
    """
    study = read_study(shipped.find(name, shipped.STUDIES, dataset_folder(name) / "study.yaml"))
    load_plugins(study.spec.plugins, study.path.parent)
    above: dict[str, RowSpec] = {}
    for row, spec in study.row_specs.items():
        try:
            spec.check(above, study.path.parent)
        except InputError as error:
            raise study.error(row, error) from None
        above[row] = spec
    return study
