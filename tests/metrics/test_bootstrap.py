from dataclasses import replace

import numpy as np
import pytest

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.metrics import METRICS, Metric, compare, resample
from fusion_heads.metrics.interval import interval
from fusion_heads.structures.detections import concatenate


@pytest.mark.parametrize("name", METRICS)
def test_weights_equal_repeating_and_leaving_out_frames(name):
    truth, [detections] = simulate(40, [SimulatedDetector()], seed=0)
    metric, weights = Metric(name), np.repeat([2.0, 1, 0], [10, 20, 10])
    # Frames 30 to 39 become copies of frames 0 to 9.
    kept = np.concatenate([np.flatnonzero(truth.frame < 30), np.flatnonzero(truth.frame < 10)])
    columns = {key: getattr(truth, key)[kept] for key in ("boxes", "labels", "ignore", "occlusion")}
    frame = np.concatenate([truth.frame[truth.frame < 30], truth.frame[truth.frame < 10] + 30])
    copies = concatenate(
        [detections[detections.image < 30], replace(detections, image=detections.image + 30)[detections.image < 10]]
    )
    repeated = metric.match(replace(truth, frame=frame, **columns), copies)
    assert metric.headline(metric.match(truth, detections), weights) == pytest.approx(metric.headline(repeated))


def test_the_interval_is_paired_and_finds_a_real_gap():
    truth, (good, poor) = simulate(200, [SimulatedDetector(blind=0), SimulatedDetector(blind=0.4)], seed=0)
    same = compare(Metric("voc"), truth, good, good, samples=50)
    assert (same.low, same.high, same.tie) == (0, 0, True)
    gap = compare(Metric("voc"), truth, good, poor, samples=200)
    assert 0 < gap.low < gap.value < gap.high


def test_a_gap_that_comes_from_one_video_is_a_tie_when_videos_are_resampled():
    truth, [detections] = simulate(200, [SimulatedDetector()], seed=0)
    worse = detections[detections.image >= 40]
    assert not compare(Metric("voc"), truth, detections, worse, block=1, samples=200).tie
    by_video = compare(Metric("voc"), replace(truth, videos=truth.images // 40), detections, worse, samples=200)
    assert by_video.tie
    assert by_video == compare(Metric("voc"), truth, detections, worse, block=40, samples=200)


@pytest.mark.parametrize("name", METRICS)
def test_each_resample_equals_scoring_its_frames(name):
    truth, [detections] = simulate(40, [SimulatedDetector()], seed=0, classes=3)
    metric, rng = Metric(name), np.random.default_rng(0)
    weights = [np.bincount(rng.integers(5, size=5), minlength=5).repeat(8) for _ in range(20)]
    expected = [metric.headline(metric.match(truth, detections), one) for one in weights]
    assert resample(metric, truth, detections, samples=20).scores == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(("videos", "repeats"), [(2, 1), (3, 1), (5, 1), (16, 1), (None, 10)])
def test_equal_detectors_are_seldom_called_different(videos, repeats):
    trials, verdicts = 400, 0
    for seed in range(trials):
        truth, sources = simulate(80 if videos else 20, [SimulatedDetector()] * 2, seed)
        if videos:
            truth = replace(truth, videos=truth.images * videos // 80)
        else:
            truth, sources = in_runs(truth, sources, repeats)
        verdicts += not compare(Metric("coco"), truth, *sources, samples=200).tie
    assert verdicts / trials < 0.08


def in_runs(truth, sources, repeats):
    """Each frame several times in a row, with nothing in the labels to say so."""
    ids = np.arange(len(truth.images) * repeats)
    columns = {
        key: np.concatenate([getattr(truth, key)] * repeats) for key in ("boxes", "labels", "ignore", "occlusion")
    }
    frame = np.concatenate([truth.frame * repeats + step for step in range(repeats)])
    truth = replace(truth, images=ids, videos=ids, sizes=truth.sizes.repeat(repeats, axis=0), frame=frame, **columns)
    copies = [[replace(one, image=one.image * repeats + step) for step in range(repeats)] for one in sources]
    return truth, [concatenate(parts) for parts in copies]


def test_the_interval_is_students_and_widens_with_the_variance_between_seeds():
    resampled = np.array([-1.0, 1.0])  # a variance of 1, or 1.5 once corrected for three units
    assert interval(2, resampled, units=3).margin == pytest.approx(4.302653 * 1.5**0.5)
    # Two equal variances of two degrees of freedom each have four together.
    assert interval(2, resampled, 3, between_seeds=(4.5, 2), seeds=3).margin == pytest.approx(2.776445 * 3**0.5)
