"""RESULTS.md and its charts. Every figure comes from a record, and the words around them from the studies."""

from pathlib import Path

from fusion_heads.errors import InputError
from fusion_heads.files import check_ours, digest, read_text, write_text
from fusion_heads.study.records.folder import record_folders
from fusion_heads.study.records.staleness import check_current
from fusion_heads.study.records.tables import read_tables
from fusion_heads.study.report.charts import Chart
from fusion_heads.study.report.overview import read_overview
from fusion_heads.study.report.page import Page
from fusion_heads.study.report.results import read_results

SIGNATURE = "Written by `fusion-heads report`"


def write_report(records: Path, out: Path) -> str:
    check_ours(out, SIGNATURE)
    text, charts = _build(records, out.parent)
    for chart in charts:
        if not chart.is_current():
            chart.draw()
    write_text(out, text)
    return text


def check_report(records: Path, out: Path) -> None:
    """Refuse records that are out of date, and a report or chart that is not what the records give."""
    for folder in record_folders(records):
        # Data of the same name on this machine need not be what a checkout's own records were made from.
        check_current(folder, with_data=not folder.is_published)
    text, charts = _build(records, out.parent)
    stale = [chart.path for chart in charts if not chart.is_current()]
    if read_text(out) != text:
        stale.insert(0, out)
    if stale:
        raise InputError(f"{stale[0]}: does not match the records in {records}. Run fusion-heads report.")


def _build(records: Path, page_folder: Path) -> tuple[str, list[Chart]]:
    studies = read_results(records)
    comparisons = {path: read_tables(path) for path in sorted(records.glob("*.json"))}
    if not studies and not comparisons:
        raise InputError(f"{records}: holds no records. Run fusion-heads bench first, or give --records.")
    # The hash makes an edit to a record show, even in a figure that no table has.
    contents = [record for study in studies.values() for record in study.folder.records.values()]
    records_hash = digest([content.model_dump() for content in (*contents, *comparisons.values())])
    before, after = read_overview(records / "overview.md", studies)
    page = Page(page_folder)
    text = page.render(
        "report.md.j2",
        studies=studies.values(),
        comparisons=comparisons,
        overview_before=before,
        overview_after=after,
        signature=SIGNATURE,
        records_hash=records_hash,
    )
    return text, page.charts
