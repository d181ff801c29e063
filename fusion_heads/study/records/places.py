"""Where records and reports go by default. In a checkout, a user's are kept apart from the published ones."""

from pathlib import Path

RECORDS, REPORT = Path("benchmark/records"), Path("RESULTS.md")
APART = Path("results")


def own_records() -> Path:
    return APART / "records" if _is_checkout() else RECORDS


def reports(records: Path | None, out: Path | None) -> list[tuple[Path, Path]]:
    """The folders of records to report on, each with its report. With neither given, every default one that exists."""
    if records is None:
        folders = [folder for folder in dict.fromkeys([own_records(), RECORDS]) if any(folder.glob("*/*.seed*"))]
        folders = folders[: 1 if out else None] or [RECORDS]
    else:
        folders = [records]
    apart = {folder: _is_checkout() and folder.resolve() != RECORDS.resolve() for folder in folders}
    return [(folder, out or (APART / REPORT if apart[folder] else REPORT)) for folder in folders]


def _is_checkout() -> bool:
    return (RECORDS / ".published").is_file()
