"""RESULTS.md, written from the records and from nothing else."""

import statistics
from collections import defaultdict
from pathlib import Path

from fusion_heads.errors import InputError
from fusion_heads.files import read_text, write_text
from fusion_heads.study.markdown import escape, link, table
from fusion_heads.study.records import Record, read_tables, study_records

HEADER = """# Results

Written by `fusion-heads report` from the records that it links to. Scores are in percent. AP50 is average precision at
IoU 0.5, and AP its mean over IoU 0.5 to 0.95. With several seeds a cell is their mean ± standard deviation.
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
    """The report, with links relative to `base`. Real data comes before generated data, and larger studies first."""
    studies = [found for folder in sorted(records.glob("*/")) if (found := study_records(folder))]
    studies.sort(key=len, reverse=True)
    sections = [(_first(found)["study"]["generated"], _study(found, base)) for found in studies]
    for path in sorted(records.glob("*.json")):
        content = read_tables(path)
        sections.append((content["generated"], _tables(content, link(path.name, path, base))))
    if not sections:
        raise InputError(f"{records}: holds no records. Run fusion-heads bench first, or give --records.")
    sections.sort(key=lambda section: section[0])
    return "\n".join([HEADER, *("\n\n".join(parts) + "\n" for _, parts in sections)])


def _study(found: dict[Path, Record], base: Path) -> list[str]:
    rows: Rows = defaultdict(dict)
    for path, record in sorted(found.items(), key=lambda item: (item[1]["position"], item[1]["seed"])):
        rows[record["row"]][path] = record
    _check_comparable(found, rows)
    study = _first(found)["study"]
    origin = "**Generated data:** these scores say nothing about real sensors." if study["generated"] else "Measured."
    machines = sorted({f"{r['device']}, {r['precision']}, torch {r['versions']['torch']}" for r in found.values()})
    keys = list(dict.fromkeys(key for record in found.values() for key in record["scores"]["val"]["values"]))
    main = [key for key in keys if key in ("AP50", "AP", "all")]
    details = [key for key in keys if key not in (*main, "AP75")]
    return [
        f"## {escape(study['title'])}",
        f"{origin} {escape(study['about'])}".strip(),
        f"Trained on {escape('; '.join(machines))}. A late row's size and time are those of its sources together.",
        _overview(rows, main, base),
        f"Validation {_title(main[0])} in detail:",
        table(
            ["row", *(escape(key.removeprefix("AP50/").removeprefix("AP50@")) for key in details)],
            ([escape(name), *(_cell(seeds, "val", key) for key in details)] for name, seeds in rows.items()),
        ),
        *_sweep(rows, main[0]),
    ]


def _sweep(rows: Rows, key: str) -> list[str]:
    swept = {name: seeds for name, seeds in rows.items() if all("sweep" in record for record in seeds.values())}
    values = {name: [record["sweep"]["values"] for record in seeds.values()] for name, seeds in swept.items()}
    faults = list(dict.fromkeys(fault for seeds in values.values() for fault in seeds[0]))
    lines = [
        [escape(name), _cell(swept[name], "val", key)]
        + [_mean([one[fault] for one in seeds]) if fault in seeds[0] else "not used" for fault in faults]
        for name, seeds in values.items()
    ]
    about = f"Validation {_title(key)} with one sensor black, noisy or shifted:"
    return [about, table(["row", "intact", *map(escape, faults)], lines)] if lines else []


def _check_comparable(found: dict[Path, Record], rows: Rows) -> None:
    """Refuse the mix of old and new records that an interrupted bench, or a row taken out of a study, can leave."""
    weights = {(record["row"], record["seed"]): record["weights"][0] for record in found.values()}
    for path, record in found.items():
        sources = zip(record.get("sources", []), record["weights"], strict=False)
        causes = {
            "ran another recipe than the row's other seeds": record["recipe"] != _first(rows[record["row"]])["recipe"],
            "was scored on other data than the other rows": _val_data(record) != _val_data(_first(found)),
            "fuses other checkpoints than its sources' records": any(
                weights.get((name, record["seed"]), own) != own for name, own in sources
            ),
        }
        for cause, applies in causes.items():
            if applies:
                raise InputError(f"{path}: {cause}. Run bench again, and delete the records of rows no longer studied.")


def _val_data(record: Record) -> str:
    return record["scores"]["val"]["data"]


def _overview(rows: Rows, keys: list[str], base: Path) -> str:
    tested = any("test" in record["scores"] for seeds in rows.values() for record in seeds.values())
    columns = [(split, key) for key in keys for split in (("val", "test") if tested else ("val",))]
    lines = [
        [
            escape(name),
            _method(_first(seeds), base),
            *(_cell(seeds, split, key) for split, key in columns),
            f"{_first(seeds)['parameters'] / 1e6:.1f}",
            f"{statistics.mean(record['seconds'] for record in seeds.values()) / 60:.1f}",
            " ".join(link(str(record["seed"]), path, base) for path, record in seeds.items()),
        ]
        for name, seeds in rows.items()
    ]
    scores = [f"{split} {_title(key)}" for split, key in columns]
    return table(["row", "method", *scores, "parameters (M)", "training (min)", "seeds"], lines)


def _method(record: Record, base: Path) -> str:
    if "rule" in record:
        boxes = record["options"].get("boxes", "best")
        method = f"{'calibrated ' * record['calibrated']}{record['rule']} of {' + '.join(record['sources'])}"
        return escape(method if boxes == "best" else f"{method}, {boxes} boxes")
    config = base / record["config"]
    return link(config.name, config, base) if config.is_file() else escape(record["config"])


def _cell(seeds: dict[Path, Record], split: str, key: str) -> str:
    """A score over all of a row's seeds. It is shown only if every seed has it, on the same data."""
    scores = [record["scores"].get(split) for record in seeds.values()]
    if not all(score and key in score["values"] and score["data"] == scores[0]["data"] for score in scores):
        return "not scored"
    return _mean([score["values"][key] for score in scores])


def _mean(values: list[float]) -> str:
    spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.1f}{spread}"


def _tables(content: Record, source: str) -> list[str]:
    parts = [f"## {escape(content['title'])}", f"Record: {source}."]
    for one in content["tables"]:
        lines = ([f"{c:.2f}" if isinstance(c, float) else escape(c) for c in row] for row in one["rows"])
        parts += [escape(one["about"]), table([escape(title) for title in one["columns"]], lines)]
    return parts


def _title(key: str) -> str:
    return "miss rate" if key == "all" else key


def _first(records: dict[Path, Record]) -> Record:
    return next(iter(records.values()))
