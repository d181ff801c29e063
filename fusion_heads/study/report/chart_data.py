"""Which charts a study has, and the figures in each. A study without the data for one gives None."""

import re
import statistics
from pathlib import Path

import numpy as np

from fusion_heads.metrics.miss_rate import CURVE
from fusion_heads.metrics.summary import numbers
from fusion_heads.study.records.schema import score_title
from fusion_heads.study.report.charts import Chart
from fusion_heads.study.report.figures import split_title
from fusion_heads.study.report.results import StudyResults

_MOST_CURVES = 10


def against_latency(study: StudyResults) -> Chart | None:
    points = {
        row: [latency.ms, study.values(row, study.split), study.first(row).training is not None]
        for row in study.methods
        if (latency := study.latency(row))
    }
    score = f"{split_title(study.split)} {score_title(study.key)}"
    data = {"points": points, "score": score}
    return (
        Chart(study.folder.path / "latency.svg", f"{score} against latency", "points", data)
        if len(points) > 1
        else None
    )


def against_shift(study: StudyResults) -> Chart | None:
    lines = {}
    for row in study.rows:
        shifts = {re.fullmatch(r"maps shift (.+)%", fault): values for fault, values in study.swept(row).items()}
        if line := [[float(match[1]), statistics.mean(values)] for match, values in shifts.items() if match]:
            lines[row] = line
    score = f"validation {score_title(study.key)}"
    level = [study.baseline, statistics.mean(study.values(study.baseline, "val"))]
    data = {"lines": lines, "score": score, "level": level}
    return (
        Chart(study.folder.path / "shift.svg", f"{score} against the masks' shift", "shifts", data) if lines else None
    )


def miss_rates(study: StudyResults) -> Chart | None:
    """The mean curve over seeds, for the first rows."""
    lines = {}
    for row, seeds in list(study.rows.items())[:_MOST_CURVES]:
        of_seeds = [numbers(curve) for record in seeds.values() if (curve := record.scores[study.split].curve)]
        if len(of_seeds) == len(seeds):
            lines[row] = " ".join(f"{rate:.2f}" for rate in np.mean(of_seeds, axis=0))
    return (
        curves(study.folder.path / "miss-rate.svg", f"{split_title(study.split)} miss rate", lines) if lines else None
    )


def curves(path: Path, about: str, lines: dict[str, str]) -> Chart:
    data = {"per_image": CURVE.round(5).tolist(), "lines": {name: numbers(one).tolist() for name, one in lines.items()}}
    return Chart(path, about, "curves", data)


def heat_maps(study: StudyResults) -> list[Chart | None]:
    """Against the baseline, and against the first control, which takes out what the rows share beside their input."""
    if not study.captions.heat_map:
        return []
    controls = [row for row in study.rows if study.caption(row).control and row != study.baseline]
    references = zip([study.baseline, *controls], ("heat-map.svg", "heat-map-control.svg"), strict=False)
    return [_heat_map(study, over, name) for over, name in references]


def _heat_map(study: StudyResults, over: str, name: str) -> Chart | None:
    """Each row's gain in each class. Below it, the spread between seeds in another study's baseline."""
    split = study.split
    keys = [key for key in study.first(over).scores[split].values if key.startswith("AP50/")] + ["AP50"]
    scored = [row for row in study.rows if all(study.values(row, split, key) for key in keys)]
    if over not in scored or len(scored) < 2:
        return None
    means = {row: np.array([np.mean(study.values(row, split, key)) for key in keys]) for row in scored}
    cells = {row: (means[row] - means[over]).round(3).tolist() for row in scored if row != over}
    spread = {}
    if spread_from := study.other_study(study.captions.heat_map):
        seeds = [spread_from.values(spread_from.baseline, split, key) for key in keys]
        if all(len(values) > 1 for values in seeds):
            spread[f"spread between seeds in {spread_from.captions.name}"] = list(map(statistics.stdev, seeds))
    about = f"{split_title(split)} AP50 of each row, minus that of {over}"
    data = {"columns": [score_title(key) for key in keys], "cells": cells, "spread": spread}
    return Chart(study.folder.path / name, about, "heat_map", data)
