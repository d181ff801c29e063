"""A chart as data. Its file carries a hash of that data, because the drawing itself varies with Matplotlib."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fusion_heads.files import check_ours, digest, read_text


@dataclass(frozen=True)
class Chart:
    path: Path
    title: str
    kind: str  # a function in `drawing`
    data: dict[str, Any]  # its arguments

    def is_current(self) -> bool:
        return self.path.is_file() and self._stamp() in read_text(self.path)

    def draw(self) -> None:
        from fusion_heads.study.report import drawing  # Matplotlib is slow to import

        check_ours(self.path, "<dc:description>")  # where the hash stands
        with drawing.picture(self.path, self.title, self._stamp()) as axes:
            getattr(drawing, self.kind)(axes, **self.data)

    def _stamp(self) -> str:
        return digest([self.title, self.kind, self.data])
