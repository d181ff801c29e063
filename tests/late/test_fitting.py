from dataclasses import replace

import numpy as np
import pytest
from tables import assert_same_rows, rows_of

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.errors import InputError
from fusion_heads.late import Calibration, cluster, fuse, rule
from fusion_heads.late.calibration.score_maps import calibration_error
from fusion_heads.late.fitting import CrossValidation, calibrate, calibrate_rule
from fusion_heads.late.probability import logit, sigmoid
from fusion_heads.metrics import Metric
from fusion_heads.structures.detections import concatenate

METRIC, COCO = Metric("voc"), Metric("coco")
DETECTORS = [SimulatedDetector(temperature=0.4), SimulatedDetector(temperature=3)]


def scene(seed, frames=300):
    labels, (sharp, blunt) = simulate(frames, DETECTORS, seed)
    return labels, {"sharp": sharp, "margins": replace(blunt, scores=40 * logit(blunt.scores) - 7)}


def named(sources):
    return dict(zip("abc", sources, strict=False))


def test_a_saved_fit_calibrates_scores_and_margins_of_unseen_data(tmp_path):
    result = calibrate(*scene(0), METRIC, ["nms", "bayes", "stack"])
    assert all(after < before / 2 for before, after in result.errors.values())
    result.calibration.save(tmp_path / "c.json")
    calibration = Calibration.load(tmp_path / "c.json")
    assert calibration == result.calibration

    labels, sources = scene(1)
    fused = calibration.fuse(list(sources.values()))
    for detections in (*calibration.apply(list(sources.values())), fused):
        matches = METRIC.match(labels, detections)
        assert calibration_error(detections.scores[matches.rows], matches.hit) < 5
    assert METRIC.score(labels, fused)["AP50"] > max(METRIC.score(labels, one)["AP50"] for one in sources.values())


def test_one_rule_gets_the_constants_that_calibrate_gives_it():
    expected = calibrate(*scene(0), METRIC, ["nms"], {"iou": 0.45}).calibration
    assert calibrate_rule(*scene(0), METRIC, "nms", {"iou": 0.45}) == replace(expected, output=None)
    assert expected.rules["nms"]["iou"] == 0.45


def test_a_rule_with_nothing_to_choose_is_not_run():
    rule("unrunnable")(lambda sources: 1 / 0)
    assert calibrate_rule(*scene(0), METRIC, "unrunnable", {}).rules == {"unrunnable": {}}


def test_the_tighter_sources_boxes_are_trusted_though_its_scores_are_no_higher():
    detectors = [SimulatedDetector(jitter=0.02), SimulatedDetector(jitter=0.11, skill=4)]
    labels, sources = simulate(400, detectors, seed=0)
    calibration = calibrate_rule(labels, named(sources), COCO, "blend", {})
    assert calibration.rules["blend"]["boxes"] == "variance"
    labels, sources = simulate(400, detectors, seed=1)
    assert COCO.score(labels, calibration.fuse(sources))["AP"] > COCO.score(labels, fuse(sources))["AP"] + 10


def test_a_class_that_fusion_would_spoil_is_taken_from_its_best_source():
    labels, (good, other) = simulate(300, [SimulatedDetector(blind=0.05), SimulatedDetector()], seed=0, classes=2)
    # The second source puts its confident boxes of class 2 a little to one side, which only drags the fused ones.
    shift = np.where(other.labels == 2, 0.3, 0)[:, None] * (other.boxes[:, 2:3] - other.boxes[:, :1]) * [1, 0, 1, 0]
    sources = [good, replace(other, boxes=other.boxes + shift)]
    calibration = calibrate(labels, named(sources), METRIC, ["average"], {"boxes": "mean"}).calibration
    assert calibration.alone[2] == 0
    alone = METRIC.score(labels, good)["AP50/class 2"]
    assert METRIC.score(labels, calibration.fuse(sources))["AP50/class 2"] == pytest.approx(alone)
    assert METRIC.score(labels, calibration.fuse(sources, "average"))["AP50/class 2"] < alone - 1


def test_calibrating_overconfident_scores_does_not_hurt_bayes():
    labels, sources = simulate(300, [SimulatedDetector(blind=0.3)] * 2, seed=0)
    sources = [replace(source, scores=sigmoid(logit(source.scores) + 3)) for source in sources]
    folds = CrossValidation(labels, named(sources), METRIC, "bayes", {})
    assert METRIC.score(labels, folds.fuse(sources))["AP50"] > METRIC.score(labels, fuse(sources, "bayes"))["AP50"]


def test_stack_learns_to_discount_a_weak_source():
    detectors = [SimulatedDetector(blind=0.02), SimulatedDetector(skill=0, clutter=0.9, jitter=0.12)]
    labels, sources = simulate(400, detectors, seed=0)
    calibration = calibrate_rule(labels, named(sources), METRIC, "stack", {"iou": 0.5})
    labels, sources = simulate(400, detectors, seed=1)
    assert METRIC.score(labels, calibration.fuse(sources))["AP50"] > METRIC.score(labels, fuse(sources))["AP50"] + 1


def test_a_rule_that_memorises_the_labels_gains_nothing_from_it():
    @rule("memory")
    class Memory:
        def fit(self, match, sources):
            pooled = concatenate(sources)
            matches = match(pooled)
            self.hits = pooled.boxes[matches.rows[matches.hit], 0]

        def __call__(self, sources):
            pooled = concatenate(sources)
            return replace(pooled, scores=np.isin(pooled.boxes[:, 0], self.hits).astype(float))

        def state_dict(self):
            return {"hits": self.hits}

        def load_state_dict(self, state):
            self.hits = np.array(state["hits"])

    labels, sources = scene(0)
    result = calibrate(labels, sources, METRIC, ["memory", "nms"])
    remembered = result.calibration.fuse(list(sources.values()), "memory")
    assert METRIC.score(labels, remembered)["AP50"] > result.scores["nms"] > result.scores["memory"] + 30
    assert result.calibration.best_rule == "nms"


def test_a_fit_function_learns_the_options_that_are_not_given():
    def fit(match, sources, iou):
        return {"scale": round(float(match(sources[0]).hit.mean()), 2), "iou": 0.1}

    @rule("scaled", fit=fit)
    def scaled(sources, scale=1.0, iou=0.5):
        clusters = cluster(sources, iou)
        return clusters.fused(scale * clusters.scores.max(axis=1))

    labels, sources = scene(0)
    precision = round(METRIC.match(labels, sources["sharp"]).hit.mean(), 2)
    fitted = calibrate(labels, sources, METRIC, ["scaled"], {"iou": 0.4}).calibration
    assert fitted.rules == {"scaled": {"scale": precision, "iou": 0.4}}


def test_a_constant_moves_for_a_clear_gain_and_stays_for_a_slight_one():
    @rule("probe", search={"flip": [False, True], "keep": [0.0, 0.02]})
    def probe(sources, flip=True, keep=0.02):
        fused = fuse(sources, "nms")
        fused = fused[fused.scores > keep]
        return replace(fused, scores=1 - fused.scores if flip else fused.scores)

    assert calibrate_rule(*scene(0), METRIC, "probe", {}).rules["probe"] == {"flip": False, "keep": 0.02}


def test_large_inputs_are_searched_on_a_sample_and_fitted_whole(monkeypatch):
    whole = calibrate(*scene(0), METRIC, ["nms"])
    monkeypatch.setattr("fusion_heads.late.fitting.RANKING_BOXES", 1000)
    sampled = calibrate(*scene(0), METRIC, ["nms"])
    assert sampled.frames < whole.frames / 2
    assert sampled.calibration.sources == whole.calibration.sources


@pytest.mark.parametrize("metric", ["coco", "miss-rate"])
@pytest.mark.parametrize("frames", [1, 4])
def test_every_rule_can_be_fitted_on_very_few_frames(frames, metric):
    labels, sources = simulate(frames, [SimulatedDetector(blind=0, clutter=1, cut=0)] * 2, seed=5)
    calibration = calibrate(labels, named(sources), Metric(metric)).calibration
    assert all(len(calibration.fuse(sources, name)) for name in calibration.rules if name != "proben")


def test_a_source_with_no_hit_is_refused_by_name():
    labels, sources = scene(0)
    sources["sharp"] = sources["sharp"][:0]
    with pytest.raises(InputError, match="sharp: calibration needs both hits and false positives"):
        calibrate(labels, sources, METRIC)


@pytest.mark.parametrize("name", ["nms", "stack"])
def test_cross_validation_never_sees_the_labels_of_the_frames_that_it_fuses(name):
    labels, sources = scene(0, frames=100)
    spoiled = replace(labels, boxes=labels.boxes + np.where(labels.frame < 20, 200, 0)[:, None])
    honest, other = (
        CrossValidation(one, sources, METRIC, name, {"iou": 0.5}).fuse(list(sources.values()))
        for one in (labels, spoiled)
    )
    assert_same_rows(other[other.image < 20], rows_of(honest[honest.image < 20]))
    assert rows_of(other[other.image >= 20]) != rows_of(honest[honest.image >= 20])
