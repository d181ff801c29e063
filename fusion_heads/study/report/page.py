"""Filling in the report's templates. Users' text stays text."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from fusion_heads.study.records.schema import Record, record_path, score_title
from fusion_heads.study.report import chart_data, figures
from fusion_heads.study.report.advice import advice
from fusion_heads.study.report.charts import Chart


def escape(text: str) -> str:
    """`text` as one line that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>|$&~#]", r"\\\g<0>", " ".join(text.split()))


class Page:
    """A page whose links are relative to `folder`. It gathers the charts that it shows."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.charts: list[Chart] = []

    def render(self, template: str, **values: Any) -> str:
        jinja = Environment(
            loader=PackageLoader("fusion_heads.study.report"), undefined=StrictUndefined, trim_blocks=True
        )
        jinja.filters["text"] = escape
        jinja.globals.update(
            figures=figures, charts=chart_data, advice_from=advice, record_path=record_path, score_title=score_title
        )
        jinja.globals.update(link=self.link, picture=self.picture, method=self.method, rule=_table_rule)
        return re.sub(r"\n{3,}", "\n\n", jinja.get_template(template).render(values)) + "\n"

    def link(self, text: str, target: Path) -> str:
        return f"[{escape(text)}]({quote(Path(os.path.relpath(target, self.folder)).as_posix(), safe='/+')})"

    def picture(self, chart: Chart | None) -> str:
        if chart is None:
            return ""
        self.charts.append(chart)
        return f"!{self.link(chart.title, chart.path)}"

    def method(self, record: Record) -> str:
        """A link to a trained row's config, if that lies beside the page or one folder up."""
        for folder in (self.folder, self.folder / "..") if record.training else ():
            if (config := folder / record.method).is_file():
                return self.link(config.name, config)
        return escape(record.method)


def _table_rule(columns: int) -> str:
    return "|" + " --- |" * columns
