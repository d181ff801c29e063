"""How a study's figures are written."""

import statistics

from fusion_heads.study.records import Record
from fusion_heads.study.report.recorded import RecordedStudy


def mean(values: list[float]) -> str:
    if not values:
        return "not scored"
    return f"{statistics.mean(values):.1f}" + (f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else "")


def costs(study: RecordedStudy, row: str) -> dict[str, str]:
    timed = latency(study, row)
    return {
        "parameters": f"{study.first(row)['parameters'] / 1e6:.1f}",
        "latency": f"{timed['ms']:.0f}" if timed else "not timed",
        "training": f"{statistics.mean(record['seconds'] for record in study.rows[row].values()) / 60:.1f}",
    }


def latency(study: RecordedStudy, row: str) -> Record | None:
    return next((record["latency"] for record in study.rows[row].values() if "latency" in record), None)


def title(key: str) -> str:
    return "miss rate" if key == "all" else key.removeprefix("AP50/").removeprefix("AP50@")


def split_name(split: str) -> str:
    return "validation" if split == "val" else split
