from dataclasses import replace

import numpy as np
import pytest
from tables import BOX, table

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.late.calibration.box_errors import fit_box_errors
from fusion_heads.late.calibration.score_maps import ScoreMap, calibration_error, fit_score_map
from fusion_heads.late.probability import logit, sigmoid
from fusion_heads.metrics import Metric
from fusion_heads.structures.detections import Detections

METRIC = Metric("coco")


def test_calibration_error_by_hand():
    assert calibration_error(np.array([0.9, 0.9, 0.1, 0.1]), np.array([1, 0, 0, 0])) == pytest.approx(25)


def test_every_class_of_a_posterior_goes_through_its_own_map():
    source = table((BOX, 0.2, 0, 1), posteriors=[[0.3, 0.2, 0.5]])
    score_map = ScoreMap("a", False, offset=-np.log(3), classes={1: (1, -np.log(6))}, whole_posterior=True)
    np.testing.assert_allclose(score_map.apply(source).posteriors, [[0.71, 0.04, 0.25]])


def test_other_classes_make_room_for_a_score_that_rises():
    source = table((BOX, 0.5, 0, 2), posteriors=[[0.1, 0.4, 0.5]])
    calibrated = ScoreMap("a", False, offset=np.log(3), whole_posterior=True).apply(source)
    np.testing.assert_allclose(calibrated.posteriors, [[0, 0.25, 0.75]], atol=1e-12)


@pytest.mark.parametrize(("frames", "own_maps"), [(20, []), (600, [1, 2])])
def test_a_class_gets_its_own_map_only_with_enough_data(frames, own_maps):
    labels, [source] = simulate(frames, [SimulatedDetector(cut=0)], seed=0, classes=2)
    source = replace(source, scores=sigmoid(logit(source.scores) + np.where(source.labels == 2, 3, 0)))
    fitted = fit_score_map(ScoreMap("a", False), source, METRIC.match(labels, source), by_class=True)
    assert list(fitted.classes) == own_maps
    if own_maps:
        matches = METRIC.match(labels, source)
        scores, own = fitted.apply(source).scores[matches.rows], matches.labels == 2
        assert calibration_error(scores[own], matches.hit[own]) < 3


def test_box_errors_leave_out_what_the_sources_share():
    labels, _ = simulate(3000, [], seed=0)
    rng, size = np.random.default_rng(0), np.tile(labels.boxes[:, 2:] - labels.boxes[:, :2], 2)
    shared = labels.boxes + rng.normal(0, 0.03, size.shape) * size
    sources = [
        Detections(
            labels.frame, shared + rng.normal(0, spread, size.shape) * size, rng.random(len(size)), labels.labels
        )
        for spread in (0.015, 0.03)
    ]
    fitted = fit_box_errors(sources, [METRIC.match(labels, source) for source in sources])
    np.testing.assert_allclose([np.sqrt(np.mean(errors.shared)) for errors in fitted], [0.015, 0.03], rtol=0.1)
