"""Records: one small JSON file for each row and seed of a study."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fusion_heads import __version__
from fusion_heads.files import check_format, format_header, read_json, write_text

VERSION = 1
Record = dict[str, Any]


def file_name(name: str) -> str:
    """A user's name for something as one path component, different for different names."""
    return quote(name, safe="+").replace(".", "%2E")


def record_path(folder: Path, study: str, row: str, seed: int) -> Path:
    return folder / file_name(study) / f"{file_name(row)}.seed{seed}.json"


def failure_path(record: Path) -> Path:
    return record.with_suffix(".failed")


def read_record(path: Path) -> Record:
    record = read_json(path)
    check_format(path, record, "record", VERSION)
    return record


def write_record(path: Path, record: Record) -> None:
    write_text(path, json.dumps(format_header("record", VERSION) | record, indent=1, default=repr) + "\n")


def study_records(folder: Path) -> dict[Path, Record]:
    """Every record in one study's folder."""
    return {path: read_record(path) for path in sorted(folder.glob("*.seed*.json"))}


def study_failures(folder: Path) -> dict[Path, Record]:
    """The notes of the rows that failed when they were last run."""
    return {path: read_record(path) for path in sorted(folder.glob("*.seed*.failed"))}


def headline(score: dict[str, Any]) -> str:
    values = score["values"]
    return f"miss rate {values['all']:.1f}" if score["metric"] == "miss-rate" else f"AP50 {values['AP50']:.1f}"


def write_tables(path: Path, title: str, generated: bool, tables: list[dict[str, Any]], inputs: dict[str, str]) -> None:
    """Record a comparison that trains nothing. `inputs` are hashes.

    Each table has `about`, `columns` and `rows`, and may have miss-rate `curves`: a `title`, and `lines` by name.
    """
    content = {"title": title, "generated": generated, "fusion-heads": __version__, "inputs": inputs, "tables": tables}
    write_text(path, json.dumps(format_header("tables", VERSION) | content, indent=1) + "\n")


def read_tables(path: Path) -> Record:
    content = read_json(path)
    check_format(path, content, "tables", VERSION)
    return content
