"""RESULTS.md, the records and the shipped configs agree."""

import json
import re
from pathlib import Path

import pytest

from fusion_heads.late.registry import DEFAULT_RULE, find_rule
from fusion_heads.study.definition import TrainedRow, load_study
from fusion_heads.study.records import read_record, record_path
from fusion_heads.study.report import check_report
from fusion_heads.study.report.cells import mean
from fusion_heads.study.report.recorded import RecordedStudy
from fusion_heads.study.runs import config_digest, load_config

ROOT = Path(__file__).parents[2]
RECORDS = ROOT / "benchmark/records"


def test_results_come_from_the_records():
    check_report(RECORDS, ROOT / "RESULTS.md")


def test_the_readme_repeats_the_recorded_scores():
    study = RecordedStudy(RECORDS / "msrs")
    rows = ("rgb", "thermal", "early", "middle", "middle-stage2-sum", "late-nms", "late-bayes")
    shown = re.findall(r"\d+\.\d ± \d+\.\d", (ROOT / "README.md").read_text())
    assert shown == [mean(study.values(row, "test")) for row in rows]


@pytest.mark.parametrize("study", ["msrs", "layers", "isaid1500", "isaid1500-masks"])
def test_every_row_has_a_record_of_the_config_that_is_shipped(study):
    for row in load_study(study).rows:
        record = read_record(record_path(RECORDS, study, row.name, 0))
        if isinstance(row, TrainedRow):
            assert record["recipe"]["config"] == config_digest(load_config(row))


@pytest.mark.parametrize("path", sorted(ROOT.glob("benchmark/studies/*.yaml")), ids=lambda path: path.stem)
def test_every_shipped_study_loads(path):
    assert load_study(path.stem).rows


def test_the_default_rule_and_its_constants_are_the_ones_that_were_chosen():
    rule, constants, *_ = json.loads((RECORDS / "default-rule.json").read_text())["tables"][0]["rows"][0]
    defaults = find_rule(DEFAULT_RULE).options({})
    assert rule == DEFAULT_RULE
    assert constants == ", ".join(f"{key} {value}" for key, value in defaults.items() if value is not None)
