"""Prose around the tables, whose figures are filled in from the records."""

import re
import shlex
from pathlib import Path

from fusion_heads.errors import InputError
from fusion_heads.files import read_text
from fusion_heads.study.report.figures import costs, mean
from fusion_heads.study.report.results import StudyResults

_FIGURE = re.compile(r"\{\{(.+?)\}\}")


def read_overview(path: Path, studies: dict[str, StudyResults]) -> tuple[str, str]:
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

    text = read_text(path) if path.is_file() else ""
    before, _, after = text.partition("{{tables}}")
    return _FIGURE.sub(filled, before).strip(), _FIGURE.sub(filled, after).strip()


def _figure(study: StudyResults, row: str, kind: str, *more: str) -> str:
    if kind in ("val", "test"):
        return mean(study.values(row, kind, *more))
    if kind == "gain":
        return str(study.gain(row, *more) or "not scored")
    if kind == "sweep":
        return mean(study.swept(row)[" ".join(more)])
    return costs(study, row)[kind]
