"""RESULTS.md, written from the records and from nothing else."""

import os
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from fusion_heads.errors import InputError
from fusion_heads.files import read_text, write_text
from fusion_heads.study.records import Record, study_records

HEADER = """# Results

Written by `fusion-heads report` from the records that each row links to. Scores are COCO AP in percent; AP50 is at
IoU 0.5, and AP the mean over IoU 0.5 to 0.95. With several seeds a cell is their mean ± standard deviation.
"""
Rows = dict[str, dict[Path, Record]]  # row -> its records, one per seed


def write_report(records: Path, out: Path) -> str:
    text = render(records, out.parent)
    write_text(out, text)
    return text


def check_report(records: Path, out: Path) -> None:
    if read_text(out) != render(records, out.parent):
        raise InputError(f"{out}: does not match the records in {records}. Run fusion-heads report.")


def render(records: Path, base: Path) -> str:
    """The report, with links relative to `base`. Studies on real data come first."""
    studies = [found for folder in sorted(records.glob("*/")) if (found := study_records(folder))]
    if not studies:
        raise InputError(f"{records}: holds no records. Run fusion-heads bench first, or give --records.")
    studies.sort(key=lambda found: _first(found)["study"]["generated"])
    return "\n".join([HEADER, *(_section(found, base) for found in studies)])


def _section(found: dict[Path, Record], base: Path) -> str:
    rows: Rows = defaultdict(dict)
    for path, record in sorted(found.items(), key=lambda item: (item[1]["position"], item[1]["seed"])):
        rows[record["row"]][path] = record
    for name, seeds in rows.items():
        if any(record["recipe"] != _first(seeds)["recipe"] for record in seeds.values()):
            raise InputError(f"{next(iter(seeds))}: the seeds of {name!r} ran different recipes. Run bench again.")
    study = _first(found)["study"]
    origin = "**Generated data:** these scores say nothing about real sensors." if study["generated"] else "Measured."
    machines = sorted({f"{r['device']}, {r['precision']}, torch {r['versions']['torch']}" for r in found.values()})
    parts = [
        f"## {escape(study['title'])}",
        f"{origin} {escape(study['about'])}".strip(),
        f"Trained on {escape('; '.join(machines))}. A late row's size and time are those of its sources together.",
        _overview(rows, base),
        "Validation AP50 by class and by tag:",
        _breakdown(rows),
    ]
    return "\n\n".join(parts) + "\n"


def _overview(rows: Rows, base: Path) -> str:
    lines = []
    for name, seeds in rows.items():
        first, records = _first(seeds), list(seeds.values())
        if "rule" in first:
            method = escape(f"{first['rule']} of {' + '.join(first['sources'])}")
        elif (base / first["config"]).is_file():
            method = _link(Path(first["config"]).name, base / first["config"], base)
        else:
            method = escape(first["config"])
        lines.append(
            [
                escape(name),
                method,
                *(_cell(records, split, key) for key in ("AP50", "AP") for split in ("val", "test")),
                f"{first['parameters'] / 1e6:.1f}",
                f"{statistics.mean(record['seconds'] for record in records) / 60:.1f}",
                " ".join(_link(str(record["seed"]), path, base) for path, record in seeds.items()),
            ]
        )
    titles = [
        "row",
        "method",
        "val AP50",
        "test AP50",
        "val AP",
        "test AP",
        "parameters (M)",
        "training (min)",
        "seeds",
    ]
    return table(titles, lines)


def _breakdown(rows: Rows) -> str:
    scores = [record["scores"]["val"] for seeds in rows.values() for record in seeds.values()]
    keys = list(dict.fromkeys(key for score in scores for key in score if key.startswith(("AP50/", "AP50@"))))
    lines = [[escape(name), *(_cell(list(seeds.values()), "val", key) for key in keys)] for name, seeds in rows.items()]
    return table(["row", *(escape(key[len("AP50/") :]) for key in keys)], lines)


def _cell(records: list[Record], split: str, key: str) -> str:
    """A score over all of a row's seeds. It is shown only if every seed has it, on the same data."""
    scores = [record["scores"].get(split, {}) for record in records]
    if not all(key in score and score["data"] == scores[0]["data"] for score in scores):
        return "not scored"
    values = [score[key] for score in scores]
    spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.1f}{spread}"


def table(titles: Sequence[str], lines: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [titles, ["---"] * len(titles), *lines])


def escape(text: str) -> str:
    """Users' text as one line that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>|$&~#]", r"\\\g<0>", " ".join(text.split()))


def _link(text: str, target: Path, base: Path) -> str:
    return f"[{escape(text)}]({quote(Path(os.path.relpath(target, base)).as_posix(), safe='/+')})"


def _first(records: dict[Path, Record]) -> Record:
    return next(iter(records.values()))
