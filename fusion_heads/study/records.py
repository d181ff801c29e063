"""Records: one small JSON file for each row and seed of a study."""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fusion_heads.files import check_format, format_header, read_json, write_text

VERSION = 1
Record = dict[str, Any]


def file_name(name: str) -> str:
    """A user's name for something as one path component, different for different names."""
    return quote(name, safe="+").replace(".", "%2E")


def record_path(folder: Path, study: str, row: str, seed: int) -> Path:
    return folder / file_name(study) / f"{file_name(row)}.seed{seed}.json"


def read_record(path: Path) -> Record:
    record = read_json(path)
    check_format(path, record, "record", VERSION)
    return record


def write_record(path: Path, record: Record) -> None:
    write_text(path, json.dumps(format_header("record", VERSION) | record, indent=1) + "\n")


def study_records(folder: Path) -> dict[Path, Record]:
    """Every record in one study's folder."""
    return {path: read_record(path) for path in sorted(folder.glob("*.seed*.json"))}
