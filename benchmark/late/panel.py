"""Record how every late rule does on the panel: at its defaults, calibrated, and with ProbEn's choices undone.

python benchmark/late/panel.py DATA        after `fusion-heads download all --out DATA`
"""

import argparse
from pathlib import Path

import numpy as np

from fusion_heads.files import digest, file_digest
from fusion_heads.late import Detections, fuse
from fusion_heads.late.panel.ranking import BEST_SOURCE, WBF, Method, Ranking, at_defaults, calibrated, rank
from fusion_heads.late.panel.sets import KAIST, KITTI, MSRS, PANEL, PanelSet, Sources, real_sets
from fusion_heads.late.panel.tables import difference
from fusion_heads.late.registry import DEFAULT_RULE, plain_rules
from fusion_heads.metrics.summary import curve
from fusion_heads.study.records import write_tables

RECORDS = Path("benchmark/records")
SELECTION_DATA = (
    "The KAIST files, the KITTI drives and MSRS validation are selection data: the default rule and the method of "
    "calibration were chosen on them, so their scores are optimistic, and the KAIST ones are no test results."
)
CHOICE = "calibrate's choice"
PROBEN_CHANGES = {
    "proben: cut at 0.5, no prior, score-weighted boxes": at_defaults("proben"),
    "no cut": at_defaults("proben", cut=0.0),
    "no cut, and a prior of 0.05": at_defaults("bayes", boxes="score"),
    "the best box": at_defaults("proben", boxes="best"),
    "the mean box": at_defaults("proben", boxes="mean"),
    "variance-weighted boxes": at_defaults("proben", boxes="variance"),
}


def whole_panel(data: Path) -> list[PanelSet]:
    sets, missing = real_sets(data)
    if missing:
        raise SystemExit(f"{data} lacks {', '.join(missing)}. Run fusion-heads download all --out {data}.")
    return sets


def input_hashes(data: Path) -> dict[str, str]:
    files = {
        KAIST: [*(data / KAIST).glob("*.txt"), data / KAIST / "KAIST_annotation.json"],
        KITTI: (data / KITTI).glob("*.json"),
        MSRS: (data / MSRS / "val" / "labels").glob("*.txt"),
        "our MSRS detections": PANEL.glob("*.gz"),
    }
    return {name: digest([file_digest(path) for path in sorted(paths)]) for name, paths in files.items()}


def score_table(about: str, rankings: list[Ranking], names: list[str]) -> dict:
    """A column for each set and measure. The MSRS seeds share theirs."""
    values: dict[str, dict[str, list[float]]] = {}  # column -> row -> a value for each seed
    for ranking in rankings:
        for name, baselines in ranking.baselines.items():
            scores = [(BEST_SOURCE, measure, best.value) for measure, best in baselines[BEST_SOURCE].items()]
            scores += [(one.name, s.measure, s.value) for one in ranking.standings for s in one.scores.get(name, [])]
            for row, measure, value in scores:
                column = f"{name.partition('-seed')[0]} {measure}".removesuffix(" miss rate")
                values.setdefault(column, {}).setdefault(row, []).append(value)
    rows = [
        [name, *(round(float(np.mean(column[name])), 2) if name in column else "" for column in values.values())]
        for name in [BEST_SOURCE, *names]
    ]
    return {"about": about, "columns": ["rule", *values], "rows": rows}


def defaults_tables(sets: list[PanelSet]) -> list[dict]:
    ranking = rank(sets, {name: at_defaults(name) for name in plain_rules()}, print)
    about = (
        "Each rule at its defaults, uncalibrated, with the smallest worst loss first: the most points by which it is "
        f"behind {WBF} or the {BEST_SOURCE} on any set. KAIST columns are miss rates, where lower is better. "
        + " ".join(f"{one.name}: {one.about}." for one in sets if "-seed" not in one.name)
        + " msrs: the mean over three seeds of our RGB and thermal detectors, on validation. They were trained for "
        "the panel by release 0.2.2, in bf16 on a CPU, so they are other runs than those of the MSRS study. "
        + SELECTION_DATA
    )
    scores = score_table(about, [ranking], [standing.name for standing in ranking.standings])
    scores["columns"].append("worst loss")
    losses = ["", *(round(standing.worst_loss().points, 2) for standing in ranking.standings)]
    for row, loss in zip(scores["rows"], losses, strict=True):
        row.append(loss)

    pair = sets[0]
    lines = dict(pair.combinations[0])
    lines |= {name: fuse(list(lines.values()), name) for name in ("nms", "proben", WBF, DEFAULT_RULE)}
    curves = {name: curve(pair.metric.match(pair.labels, detections)) for name, detections in lines.items()}
    scores["curves"] = {"title": "Late fusion of the YOLOv3 pair on KAIST", "lines": curves}
    about = f"The default rule, {DEFAULT_RULE}, minus each baseline, with a paired 95% interval over videos or blocks."
    return [scores, interval_table(about, ranking, DEFAULT_RULE)]


def interval_table(about: str, ranking: Ranking, name: str) -> dict:
    [standing] = [one for one in ranking.standings if one.name == name]
    rows = [
        [f"{set_name} {score.measure}", round(score.value, 2), difference(score, WBF), difference(score, BEST_SOURCE)]
        for set_name, scores in standing.scores.items()
        for score in scores
    ]
    return {"about": about, "columns": ["set", "score", f"minus {WBF}", f"minus {BEST_SOURCE}"], "rows": rows}


def calibrated_tables(sets: list[PanelSet]) -> list[dict]:
    methods = {CHOICE: remembered(calibrated(None))}
    methods |= {name: calibrated(name) for name in ("stack", "mocae", DEFAULT_RULE, "bayes", "nms")}
    ranking = rank([one for one in sets if one.name != "kaist-pairs"], methods, print)
    about = (
        "Calibrated, and scored by five-fold cross-validation over videos, or blocks of ten frames on MSRS. The row "
        f"{CHOICE} is what fuse --calibration does: the rule, and any class left to one source, are chosen inside "
        "each fold. Each fold has its own score maps, and pooling their scores costs a little that real use "
        "does not. The 15 pairs are left out for time."
    )
    scores = score_table(about, [ranking], list(methods))
    intervals = interval_table(f"The row {CHOICE}, minus each uncalibrated baseline.", ranking, CHOICE)
    return [scores, intervals, class_table([one for one in sets if one.name.startswith("msrs")], methods[CHOICE])]


def class_table(sets: list[PanelSet], choice: Method) -> dict:
    methods: dict[str, Method] = {name: lambda _, sources, name=name: sources[name] for name in sets[0].combinations[0]}
    methods |= {DEFAULT_RULE: at_defaults(DEFAULT_RULE), f"{CHOICE}, cross-validated": choice}
    classes, rows = list(sets[0].labels.classes.values()), []
    for name, method in methods.items():
        seeds = [one.metric.score(one.labels, method(one, one.combinations[0])) for one in sets]
        by_class = [[scores[f"AP50/{one}"] for scores in seeds] for one in classes]
        rows.append([name, *(f"{np.mean(v):.1f} ({', '.join(f'{x:.1f}' for x in v)})" for v in by_class)])
    about = (
        "AP50 of each class on MSRS validation: the mean, and each seed. It has 16 bicycles, so that class is noisy."
    )
    return {"about": about, "columns": ["detections", *classes], "rows": rows}


def proben_table(sets: list[PanelSet]) -> dict:
    # Only our own detectors give variances, and a method that is refused on one set is dropped from the rest.
    msrs = [one for one in sets if one.name.startswith("msrs")]
    rankings = [rank(part, PROBEN_CHANGES, print) for part in (sets[: -len(msrs)], msrs)]
    about = "ProbEn as published, and with one choice changed at a time. Only our own detectors give variances."
    return score_table(about, rankings, list(PROBEN_CHANGES))


def remembered(method: Method) -> Method:
    results = {}

    def once(panel_set: PanelSet, sources: Sources) -> Detections:
        key = (panel_set.name, *sources)
        if key not in results:
            results[key] = method(panel_set, sources)
        return results[key]

    return once


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=RECORDS / "panel.json")
    args = parser.parse_args()

    sets = whole_panel(args.data)
    tables = [*defaults_tables(sets), *calibrated_tables(sets), proben_table(sets)]
    write_tables(args.out, "Late fusion on the panel: KAIST, KITTI and MSRS", False, tables, input_hashes(args.data))


if __name__ == "__main__":
    main()
