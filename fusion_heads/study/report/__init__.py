"""RESULTS.md and its charts, made from the records and from nothing else."""

from pathlib import Path

from fusion_heads.errors import InputError
from fusion_heads.files import digest, read_text, write_text
from fusion_heads.study.records import read_tables
from fusion_heads.study.report.charts import Chart
from fusion_heads.study.report.overview import around
from fusion_heads.study.report.recorded import read_studies
from fusion_heads.study.report.sections import Page

METHOD = """## How to read the tables

Scores are in percent. AP50 is average precision at IoU 0.5, and AP its mean over IoU 0.5 to 0.95. With several seeds a
cell is their mean ± standard deviation.

A gain is over the single sensor that did best on validation, or else over the first row, on the seeds that both rows
have; positive is better. Its paired 95% interval adds two variances: between seeds, and between 200 resamples of whole
videos or of runs of up to ten neighbouring frames. A row with one seed borrows the spread between seeds from its
study's other rows, or else from the study named below its heat map. **Where there is none to borrow, † marks an
interval that covers the frames alone, and is too narrow.** A gain whose interval includes 0 is a tie. Intervals are not
widened for the number of rows.

Latency is the median time from a frame's files to its boxes. A row made from others has their parameters and times
together, and a fine-tuned row's training time includes that of the row it started from."""


def write_report(records: Path, out: Path) -> str:
    text, charts = _build(records, out.parent)
    for chart in charts:
        if not chart.is_current():
            chart.draw()
    write_text(out, text)
    return text


def check_report(records: Path, out: Path) -> None:
    text, charts = _build(records, out.parent)
    stale = [out] * (read_text(out) != text) + [chart.path for chart in charts if not chart.is_current()]
    if stale:
        raise InputError(f"{stale[0]}: does not match the records in {records}. Run fusion-heads report.")


def _build(records: Path, base: Path) -> tuple[str, list[Chart]]:
    """Real data comes before generated data, and larger studies first."""
    studies, tables = read_studies(records), {path: read_tables(path) for path in sorted(records.glob("*.json"))}
    if not studies and not tables:
        raise InputError(f"{records}: holds no records. Run fusion-heads bench first, or give --records.")
    page = Page(base)
    sections = [(study.header["generated"], page.study(study)) for study in studies.values()]
    sections += [(content["generated"], page.tables(path, content)) for path, content in tables.items()]
    sections.sort(key=lambda section: section[0])
    before, after = around(records / "overview.md", studies)
    # The hash makes an edit to a record show, even in a figure that no table has.
    contents = [[list(study.records.values()) for study in studies.values()], list(tables.values())]
    footer = f"Written by `fusion-heads report` from the records that it links to (hash {digest(contents)})."
    parts = ["# Results", before, *(part for _, own in sections for part in own), METHOD, after, footer]
    return "\n\n".join(filter(None, parts)) + "\n", page.charts
