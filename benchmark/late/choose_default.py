"""Choose the default late rule and its constants, on MSRS validation detections and on generated ones.

    python benchmark/late/choose_default.py        after `fusion-heads bench msrs`

Every rule gets its whole search grid and each box fusion that plain files allow. Sources have plain, uncalibrated
scores, as the default must work on those. The best mean of AP50 on MSRS and 100 - miss rate on generated data wins.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion_heads.data.manifest import dataset_folder
from fusion_heads.data.synthetic.detections import random_detector, simulate
from fusion_heads.files import file_digest
from fusion_heads.late import Detections, fuse, read_detections
from fusion_heads.late.fitting import candidates
from fusion_heads.late.registry import box_rules, find_rule
from fusion_heads.metrics import Labels, Metric, read_labels
from fusion_heads.study.records import write_tables

COMBINATIONS = [("rgb", "thermal"), ("early", "middle"), ("thermal", "early"), ("thermal", "early", "middle")]
SCENARIOS = 16
Case = tuple[Labels, list[Detections]]


def mean_score(metric: Metric, cases: list[Case], rule: str, options: dict) -> float:
    return float(np.mean([metric.headline(metric.match(t, fuse(sources, rule, **options))) for t, sources in cases]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/bench/msrs"))
    parser.add_argument("--out", type=Path, default=Path("benchmark/records/default-rule.json"))
    args = parser.parse_args()

    truth = read_labels(dataset_folder("msrs") / "val.json")
    files = {name: args.work_dir / name / "val.seed0.json" for names in COMBINATIONS for name in names}
    plain = {name: replace(read_detections(path), posteriors=None, variances=None) for name, path in files.items()}
    real = [(truth, [plain[name] for name in names]) for names in COMBINATIONS]
    rng = np.random.default_rng(0)
    generated = [
        simulate(800, [random_detector(rng) for _ in range(2 + (seed % 4 == 3))], seed) for seed in range(SCENARIOS)
    ]

    rows = []
    for name in box_rules():
        rule = find_rule(name)
        fixed = [{"boxes": boxes} for boxes in ("best", "mean", "score")] if "boxes" in rule.options({}) else [{}]
        tried = []
        for options in (options for one in fixed for options in candidates(name, one)):
            precision = mean_score(Metric("coco"), real, name, options)
            missed = mean_score(Metric("miss-rate"), generated, name, options)
            constants = ", ".join(f"{key} {value}" for key, value in options.items() if value is not None)
            tried.append([name, constants, precision, missed, (precision + 100 - missed) / 2])
        rows.append([*max(tried, key=lambda row: row[-1]), str(len(tried))])
        print(rows[-1], flush=True)

    about = (
        "Each rule at its best constants, on plain scores. The MSRS column is the mean over "
        f"{'; '.join(' + '.join(names) for names in COMBINATIONS)}. The generated column is the mean over {SCENARIOS} "
        "seeded sets of simulated detectors, and says nothing about real sensors. The first row is the default of "
        "fusion-heads fuse. These are the scores that were maximised, so they are optimistic."
    )
    columns = ["rule", "constants", "MSRS val AP50", "generated miss rate", "mean of AP50 and 100 - miss rate", "tried"]
    tables = [{"about": about, "columns": columns, "rows": sorted(rows, key=lambda row: -row[4])}]
    inputs = {name: file_digest(path)[:16] for name, path in files.items()}
    write_tables(args.out, "Choosing the default late rule (partly generated data)", True, tables, inputs)


if __name__ == "__main__":
    main()
