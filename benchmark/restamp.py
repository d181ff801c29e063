"""Restamp the published records of version 1 with today's recipes. Nothing is trained.

    OLD_PYTHON benchmark/restamp.py check FOLDER      with release 0.2.2: check each record's old hashes
    python benchmark/restamp.py restamp FOLDER        with this release

`check` leaves each run's resolved config in FOLDER, as its training did. `restamp` then takes the records over as
`bench` does, which compares those configs, the data and the initial weights with today's.
"""

import sys
from pathlib import Path

STUDIES = ("msrs", "layers", "isaid1500", "isaid1500-masks")
RECORDS = Path(__file__).parent / "records"


def check(work: Path) -> None:
    from fusion_heads.study.definition import load_study
    from fusion_heads.study.outputs import Outputs

    from fusion_heads.study.records import study_records

    fingerprints: dict[Path, str] = {}
    for study in map(load_study, STUDIES):
        records = study_records(RECORDS / study.name)
        for seed in sorted({record["seed"] for record in records.values()}):
            outputs = Outputs(study, study.rows, seed, work / study.name, fingerprints)
            for path, record in records.items():
                if record["seed"] == seed and record["recipe"] != outputs.recipe(outputs.rows[record["row"]]):
                    raise SystemExit(f"{path}: its old hash does not match.")
            for run in outputs.runs.values():
                run.folder.mkdir(parents=True, exist_ok=True)
                run.cfg.dump(run.folder / "config.py")
        print(f"{study.name}: {len(records)} old hashes match.")


def restamp(work: Path) -> None:
    from fusion_heads.study.inputs import Inputs
    from fusion_heads.study.records import version_1
    from fusion_heads.study.records.captions import write_link
    from fusion_heads.study.records.folder import RecordFolder
    from fusion_heads.study.scoring import Scorer
    from fusion_heads.study.spec import load_study

    inputs = Inputs()
    for study in map(load_study, STUDIES):
        folder = RecordFolder(RECORDS / study.name)
        before = dict(folder.records)
        scorer = Scorer(study.name, folder, work / study.name, ())
        for seed in sorted(folder.seeds()):
            for row in study.rows(seed, work, inputs).values():
                scorer.recall(row)
        write_link(folder.path, study.path, None, None)
        for path, record in folder.records.items():
            if record.scores["val"].scoring == version_1.SCORING or figures(record) != figures(before[path]):
                raise SystemExit(f"{path}: could not be restamped whole.")
        print(f"{study.name}: {len(before)} records restamped.")


def figures(record) -> list:
    scores = {split: (score.values, score.resamples) for split, score in record.scores.items()}
    return [scores, record.sweep and record.sweep.values, record.latency, record.weights]


if __name__ == "__main__":
    {"check": check, "restamp": restamp}[sys.argv[1]](Path(sys.argv[2]))
