"""The default rule and the panel's records agree with the code."""

import json
from pathlib import Path

import pytest

from fusion_heads.late.panel.ranking import BEST_SOURCE, WBF, at_defaults, calibrated, rank
from fusion_heads.late.panel.sets import generated_sets, real_sets
from fusion_heads.late.registry import DEFAULT_RULE, find_rule

RECORDS = Path(__file__).parents[3] / "benchmark/records"


def tables(name):
    return json.loads((RECORDS / name).read_text())["tables"]


def test_the_default_rule_and_its_constants_are_the_ones_that_were_chosen():
    constants, losses, *_ = tables("default-rule.json")[0]["rows"][0]
    defaults = find_rule(DEFAULT_RULE).options({})
    assert (constants, losses) == (", ".join(f"{key} {defaults[key]}" for key in ("power", "sigma", "boxes")), 0)
    assert [row[0] for row in tables("panel.json")[0]["rows"][:2]] == [BEST_SOURCE, DEFAULT_RULE]


def test_the_default_holds_against_wbf_and_every_source_on_simulated_detectors():
    [standing] = rank(generated_sets(8, 300), {DEFAULT_RULE: at_defaults(DEFAULT_RULE)}).standings
    assert standing.sets_with("loss", WBF) == []
    assert standing.worst_loss([BEST_SOURCE]).points < 0


def test_the_default_has_its_recorded_scores_and_keeps_its_promises_on_the_panel(real_data):
    sets, _ = real_sets(real_data)
    [standing] = rank(sets, {DEFAULT_RULE: at_defaults(DEFAULT_RULE)}).standings
    scores = [round(score.value, 2) for of_set in standing.scores.values() for score in of_set]
    assert scores == [row[1] for row in tables("panel.json")[1]["rows"]]
    assert standing.sets_with("loss", WBF) == []
    assert all(standing.scores[one.name][0].loss(BEST_SOURCE) < 0 for one in sets if one.is_sensor_pair)


def test_calibration_beats_the_camera_on_drives_that_it_did_not_see(real_data):
    kitti = [one for one in real_sets(real_data)[0] if one.name == "kitti"]
    ap50, ap = rank(kitti, {"choice": calibrated(None)}).standings[0].scores["kitti"]
    assert (ap50.loss(BEST_SOURCE) < -4, ap.loss(BEST_SOURCE) < -2) == (True, True)
    recorded = {row[0]: row[1] for row in tables("panel.json")[3]["rows"]}
    assert (ap50.value, ap.value) == pytest.approx((recorded["kitti AP50"], recorded["kitti AP"]), abs=0.05)
