"""RESULTS.md, the records and the shipped studies agree."""

import re
from pathlib import Path

import pytest

from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.study.records.folder import RecordFolder
from fusion_heads.study.records.staleness import check_current
from fusion_heads.study.report import check_report
from fusion_heads.study.report.figures import mean
from fusion_heads.study.report.results import StudyResults
from fusion_heads.study.spec import load_study

ROOT = Path(__file__).parents[2]
RECORDS = ROOT / "benchmark/records"


def test_results_come_from_records_of_the_shipped_configs_and_rules():
    check_report(RECORDS, ROOT / "RESULTS.md")


def test_the_readme_repeats_the_recorded_scores():
    study = StudyResults(RecordFolder(RECORDS / "msrs"))
    rows = ("rgb", "thermal", "early", "middle", "middle-stage2-sum", "late-nms", "late-bayes")
    shown = re.findall(r"\d+\.\d ± \d+\.\d", (ROOT / "README.md").read_text())
    assert shown == [mean(study.values(row, "test")) for row in rows]


@pytest.mark.parametrize("study", ["msrs", "layers", "isaid1500", "isaid1500-masks"])
def test_every_row_has_a_record(study):
    assert list(StudyResults(RecordFolder(RECORDS / study)).rows) == list(load_study(study).row_specs)


def test_the_msrs_records_are_of_the_real_data_as_it_is_prepared_today(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_HEADS_DATA", str(tmp_path))
    test = prepare(load_card("msrs"), real_data / "msrs391", tmp_path / "msrs")["test"]
    folder = RecordFolder(RECORDS / "msrs")
    check_current(folder, with_data=True)
    assert {record.scores["test"].scoring.settings["labels"] for record in folder.records.values()} == {
        test.labels_digest()
    }
