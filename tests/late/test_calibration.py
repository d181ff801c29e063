from dataclasses import replace

import numpy as np
import pytest
from tables import BOX, assert_same_rows, rows_of, table

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.errors import InputError
from fusion_heads.late import Calibration, fuse
from fusion_heads.late.calibration.stored import ScoreMap
from fusion_heads.late.fitting import CrossValidation, calibrate, calibrate_rule, calibration_error
from fusion_heads.late.probability import logit
from fusion_heads.metrics import Metric

METRIC = Metric("voc")
DETECTORS = [SimulatedDetector(temperature=0.4), SimulatedDetector(temperature=3)]


def scene(seed, frames=300):
    truth, (sharp, blunt) = simulate(frames, DETECTORS, seed)
    return truth, {"sharp": sharp, "margins": replace(blunt, scores=40 * logit(blunt.scores) - 7)}


def test_calibration_error_by_hand():
    assert calibration_error(np.array([0.9, 0.9, 0.1, 0.1]), np.array([1, 0, 0, 0])) == pytest.approx(25)


def test_a_saved_fit_calibrates_scores_and_margins_of_unseen_data(tmp_path):
    fit = calibrate(*scene(0), METRIC, ["nms", "bayes"])
    assert all(after < before / 2 for before, after in fit.errors.values())
    assert fit.scores[fit.calibration.best_rule] == max(fit.scores.values())
    fit.calibration.save(tmp_path / "c.json")
    calibration = Calibration.load(tmp_path / "c.json")
    assert calibration == fit.calibration

    truth, sources = scene(1)
    for raw, calibrated in zip(sources.values(), calibration.apply(list(sources.values())), strict=True):
        matches = METRIC.match(truth, calibrated)
        assert calibration_error(calibrated.scores[matches.rows], matches.hit) < 5
        assert METRIC.headline(matches) == pytest.approx(METRIC.score(truth, raw)["AP50"])
    fused = calibration.fuse(list(sources.values()), "bayes")
    assert METRIC.score(truth, fused)["AP50"] > max(METRIC.score(truth, s)["AP50"] for s in sources.values())


@pytest.mark.parametrize("fixed", [{}, {"iou": 0.45}])
def test_one_rule_gets_the_same_fit_and_is_fused_only_to_choose(monkeypatch, fixed):
    expected, fused = calibrate(*scene(0), METRIC, ["nms"], fixed).calibration, []
    monkeypatch.setattr("fusion_heads.late.fitting.fuse", lambda *a, **k: fused.append(k) or fuse(*a, **k))
    assert calibrate_rule(*scene(0), METRIC, "nms", fixed) == expected
    assert bool(fused) != bool(fixed)


def test_threads_find_what_one_thread_finds(monkeypatch):
    alone = calibrate(*scene(0), METRIC, ["nms", "bayes"])
    monkeypatch.setattr("fusion_heads.late.fitting._ROWS_A_THREAD", 1)
    monkeypatch.setattr("os.cpu_count", lambda: 4)
    assert calibrate(*scene(0), METRIC, ["nms", "bayes"]) == alone


def test_margins_need_a_calibration_and_the_right_number_of_sources():
    sources = list(scene(0)[1].values())
    with pytest.raises(InputError, match="Source 2 has scores outside"):
        fuse(sources, "bayes")
    with pytest.raises(InputError, match="for 1 sources"):
        Calibration([ScoreMap("a", False)], {"nms": {}}).fuse(sources)


def test_a_calibrated_posterior_holds_the_calibrated_score():
    source = table((BOX, 0.5, 0, 2), posteriors=[[0.3, 0.2, 0.5]])
    calibrated = ScoreMap("a", False, offset=np.log(3)).apply(source)
    np.testing.assert_allclose(calibrated.posteriors, [[0.15, 0.1, 0.75]])


def test_cross_validation_never_sees_the_labels_of_the_frames_that_it_fuses():
    truth, sources = scene(0, frames=100)
    spoiled = replace(truth, boxes=truth.boxes + 200 * (truth.frame < 20)[:, None])
    honest, other = (
        CrossValidation(labels, sources, METRIC, "nms", {}).fuse(list(sources.values())) for labels in (truth, spoiled)
    )
    assert_same_rows(other[other.image < 20], rows_of(honest[honest.image < 20]))
    assert rows_of(other[other.image >= 20]) != rows_of(honest[honest.image >= 20])
