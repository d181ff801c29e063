"""Score every late rule, at its defaults, on published detectors' outputs for KAIST's test set.

    python benchmark/late/kaist.py FOLDER        KAIST_annotation.json and <detector>.txt; see datasets/README.md

This is a test set: choose nothing on it.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from fusion_heads.files import file_digest
from fusion_heads.late import fuse, read_detections
from fusion_heads.late.registry import DEFAULT_RULE, box_rules
from fusion_heads.metrics import Metric, compare, read_labels
from fusion_heads.metrics.summary import curve
from fusion_heads.study.records import write_tables

MULTIMODAL = ("TFDet", "CFR", "GAFF", "MLPD", "MBNet", "MSDS-RCNN")
SENSORS = ("YOLOv3-rgb", "YOLOv3-thermal")
SETS = {
    "YOLOv3 RGB + thermal": [SENSORS],
    "15 pairs": list(itertools.combinations(MULTIMODAL, 2)),
    "all six": [MULTIMODAL],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, default=Path("benchmark/records/kaist-detections.json"))
    args = parser.parse_args()

    metric, truth = Metric("miss-rate"), read_labels(args.folder / "KAIST_annotation.json")
    files = {name: args.folder / f"{name}.txt" for name in (*MULTIMODAL, *SENSORS)}
    sources = {name: read_detections(path, truth) for name, path in files.items()}
    fused = {
        rule: {key: [fuse([sources[name] for name in names], rule) for names in sets] for key, sets in SETS.items()}
        for rule in box_rules()
    }

    alone = {
        "about": "Measured: log-average miss rate of published detectors' outputs on the 2,252 test frames, with the "
        "improved labels, in the reasonable setting. Lower is better.",
        "columns": ["detector", "all", "day", "night"],
        "rows": [[name, *metric.score(truth, table).values()] for name, table in sources.items()],
    }
    rules = {
        "about": "Each rule at its defaults, uncalibrated. Only the YOLOv3 pair is sensor fusion; the other columns "
        "ensemble the first six detectors, which are multimodal already (15 pairs is the mean over every pair). No "
        "constant was tuned here, but the rules, and the prior of 0.05, were designed knowing a trial on these files.",
        "columns": ["rule", *SETS],
        "rows": [
            [
                rule,
                *(float(np.mean([metric.score(truth, table)["all"] for table in tables])) for tables in sets.values()),
            ]
            for rule, sets in fused.items()
        ],
    }
    pair = {name: sources[name] for name in SENSORS}
    pair |= {
        rule: fused[rule]["YOLOv3 RGB + thermal"][0]
        for rule in ("pool", "nms", "average", "bayes", "wbf", DEFAULT_RULE)
    }
    lines = {name: curve(metric.match(truth, table)) for name, table in pair.items()}
    rules["curves"] = {"title": "Late fusion of the YOLOv3 pair on KAIST", "lines": lines}
    rows = []
    for baseline, key in itertools.product(("nms", "wbf"), SETS):
        gap = compare(metric, truth, fused[DEFAULT_RULE][key], fused[baseline][key])
        verdict = "tie" if gap.tie else "win" if gap.value < 0 else "loss"
        rows.append([baseline, key, gap.value, f"{gap.low:.2f} to {gap.high:.2f}", verdict])
    intervals = {
        "about": f"The default rule, {DEFAULT_RULE}, minus each baseline, with a paired 95% interval from 1,000 "
        f"resamples of the {gap.units} videos. Negative is better.",
        "columns": ["baseline", "sources", "difference", "interval", "verdict"],
        "rows": rows,
    }
    inputs = {path.name: file_digest(path)[:16] for path in [truth.path, *files.values()]}
    write_tables(args.out, "KAIST: late fusion of published detections", False, [alone, rules, intervals], inputs)


if __name__ == "__main__":
    main()
