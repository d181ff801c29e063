"""The figures that the report's templates show, worked out from a study's results and written as text."""

import statistics
from dataclasses import dataclass

import numpy as np

from fusion_heads.study.report.results import StudyResults


def mean(values: list[float]) -> str:
    if not values:
        return "not scored"
    if len(values) == 1:
        return f"{values[0]:.1f}"
    return f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}"


def costs(study: StudyResults, row: str) -> dict[str, str]:
    latency = study.latency(row)
    return {
        "parameters": f"{study.first(row).cost.parameters / 1e6:.1f}",
        "latency": f"{latency.ms:.0f}" if latency else "not timed",
        "training": f"{statistics.mean(record.cost.seconds for record in study.rows[row].values()) / 60:.1f}",
    }


def split_title(split: str) -> str:
    return "validation" if split == "val" else split


def scored_splits(study: StudyResults) -> list[str]:
    return ["val", "test"] if any("test" in record.scores for record in study.folder.records.values()) else ["val"]


def detail_keys(study: StudyResults) -> list[str]:
    """The scores beside the headline: AP, and those of each class and tag."""
    keys = dict.fromkeys(key for row in study.rows for key in study.first(row).scores[study.split].values)
    return [key for key in keys if key not in (study.key, "AP75")]


def swept_faults(study: StudyResults) -> list[str]:
    return list(dict.fromkeys(fault for row in study.rows for fault in study.swept(row)))


def machines(study: StudyResults) -> dict[str, list[str]]:
    costs = [record.cost for record in study.folder.records.values()]
    latencies = [latency for row in study.rows if (latency := study.latency(row))]
    return {
        "trained": sorted({f"{cost.device}, {cost.precision}, torch {cost.versions.get('torch')}" for cost in costs}),
        "timed": sorted({f"{latency.device}, {latency.precision}" for latency in latencies}),
    }


@dataclass(frozen=True)
class OwnClassLead:
    classes: int
    mean: float
    above_mean: int
    above_all: int


def own_class_lead(study: StudyResults) -> OwnClassLead | None:
    """The heat map's diagonal against the rest of its columns, for rows that are named after classes."""
    named = [row for row in study.rows if study.values(row, study.split, f"AP50/{row}")]
    if not study.captions.heat_map or len(named) < 2:
        return None
    scores = np.array([[np.mean(study.values(row, study.split, f"AP50/{name}")) for row in named] for name in named])
    own = scores.diagonal()
    others = scores[~np.eye(len(named), dtype=bool)].reshape(len(named), -1)
    leads = own - others.mean(axis=1)
    return OwnClassLead(len(named), leads.mean(), (leads > 0).sum(), (own > others.max(axis=1)).sum())
