"""Markdown in which users' text stays text."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote


def escape(text: str) -> str:
    """`text` as one line that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>|$&~#]", r"\\\g<0>", " ".join(text.split()))


def link(text: str, target: Path, base: Path) -> str:
    return f"[{escape(text)}]({quote(Path(os.path.relpath(target, base)).as_posix(), safe='/+')})"


def table(titles: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [titles, ["---"] * len(titles), *lines])
