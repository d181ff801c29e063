"""Prose around the tables, whose figures are filled in from the records."""

import re
import shlex
from pathlib import Path

from fusion_heads.errors import InputError
from fusion_heads.files import read_text
from fusion_heads.study.report.cells import costs, mean
from fusion_heads.study.report.recorded import RecordedStudy


def around(path: Path, studies: dict[str, RecordedStudy]) -> tuple[str, str]:
    """The Markdown before and after the line `{{tables}}`, with each `{{STUDY ROW FIGURE}}` filled in.

    FIGURE is `val` or `test`, with a score's key after it or none; `gain`, with a row and a split after it or none;
    `sweep` and a fault; or `parameters`, `latency` or `training`.
    """

    def filled(match: re.Match[str]) -> str:
        try:
            study, row, *figure = shlex.split(match[1])
            return _figure(studies[study], row, *figure)
        except (KeyError, TypeError, ValueError):
            raise InputError(f"{path}: the records have no {match[0]}. Run that row, or correct the text.") from None

    before, _, after = (read_text(path) if path.is_file() else "").partition("{{tables}}")
    return re.sub(r"\{\{(.+?)\}\}", filled, before).strip(), re.sub(r"\{\{(.+?)\}\}", filled, after).strip()


def _figure(study: RecordedStudy, row: str, kind: str, *more: str) -> str:
    if kind in ("val", "test"):
        return mean(study.values(row, kind, *more))
    if kind == "gain":
        return str(study.gain(row, *more) or "not scored")
    return mean(study.swept(row)[" ".join(more)]) if kind == "sweep" else costs(study, row)[kind]
