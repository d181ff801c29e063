"""The record of a comparison that trains nothing, such as late rules on published detections."""

from pathlib import Path
from typing import Any

from pydantic import Field

from fusion_heads import __version__
from fusion_heads.schema import Schema, validated
from fusion_heads.study.records.schema import stored_content, write_stored

VERSION = 1


class Curves(Schema):
    title: str
    lines: dict[str, str] = Field(description="Name -> a miss-rate curve, as in a score.")


class Table(Schema):
    about: str
    columns: list[str]
    rows: list[list[float | int | str]]
    curves: Curves | None = None


class Tables(Schema):
    """The record of a comparison that trains nothing."""

    title: str
    generated: bool
    release: str = Field(alias="fusion-heads")
    inputs: dict[str, str] = Field(description="Name -> the hash of a file that the figures come from.")
    tables: list[Table]


def write_tables(path: Path, title: str, generated: bool, tables: list[dict[str, Any]], inputs: dict[str, str]) -> None:
    content = {"title": title, "generated": generated, "fusion-heads": __version__, "inputs": inputs, "tables": tables}
    validated(Tables, content, path)
    write_stored(path, "tables", VERSION, content)


def read_tables(path: Path) -> Tables:
    return validated(Tables, stored_content(path, "tables", VERSION), path)
