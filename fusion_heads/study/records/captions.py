"""How a study is shown: its titles, notes and baseline. None of this is in a record, as it changes no score."""

import os
from pathlib import Path

from pydantic import Field

from fusion_heads import shipped
from fusion_heads.schema import Schema, validated
from fusion_heads.study.records.schema import stored_content, write_stored

VERSION = 1
LINK_FILE = "study.json"


class RowCaption(Schema):
    note: str = ""
    control: bool = False


class Captions(Schema):
    name: str
    title: str
    about: str = ""
    generated: bool = False
    baseline: list[str] = Field(default=[])
    seed_variance_from: str | None = None
    folds: int | None = None
    heat_map: bool | str = False
    rows: dict[str, RowCaption] = Field(default={})


class StudyLink(Schema):
    """Lies beside a study's records, and leads back to the study. Paths are relative, so that a project can move."""

    shipped: str | None = Field(default=None, description="The name of a shipped study.")
    file: str | None = None
    data_root: str | None = None
    captions: Captions | None = Field(default=None, description="As they were last seen, for when the study has gone.")

    def study_file(self, folder: Path) -> Path | None:
        path = folder / self.file if self.file else shipped.STUDIES / f"{self.shipped}.yaml"
        path = Path(os.path.normpath(path))
        return path if path.is_file() else None


def write_link(folder: Path, study_file: Path, data_root: Path | None, captions: Captions | None) -> None:
    link = StudyLink(captions=captions)
    if study_file.resolve().parent == shipped.STUDIES:
        link.shipped = study_file.stem
    else:
        link.file = os.path.relpath(study_file, folder)
    if data_root:
        link.data_root = os.path.relpath(data_root, folder)
    write_stored(folder / LINK_FILE, "study", VERSION, link.model_dump(exclude_defaults=True))


def read_link(folder: Path) -> StudyLink | None:
    path = folder / LINK_FILE
    if not path.is_file():
        return None
    return validated(StudyLink, stored_content(path, "study", VERSION), path)
