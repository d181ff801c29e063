from dataclasses import replace

import numpy as np
import pytest

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.metrics import METRICS, Metric, compare
from fusion_heads.structures.detections import concatenate


@pytest.mark.parametrize("name", METRICS)
def test_weights_equal_repeating_and_leaving_out_frames(name):
    truth, [found] = simulate(40, [SimulatedDetector()], seed=0)
    metric, weights = Metric(name), np.repeat([2.0, 1, 0], [10, 20, 10])
    # Frames 30 to 39 become copies of frames 0 to 9.
    kept = np.concatenate([np.flatnonzero(truth.frame < 30), np.flatnonzero(truth.frame < 10)])
    columns = {key: getattr(truth, key)[kept] for key in ("boxes", "labels", "ignore", "occlusion")}
    frame = np.concatenate([truth.frame[truth.frame < 30], truth.frame[truth.frame < 10] + 30])
    copies = concatenate([found[found.image < 30], replace(found, image=found.image + 30)[found.image < 10]])
    repeated = metric.match(replace(truth, frame=frame, **columns), copies)
    assert metric.headline(metric.match(truth, found), weights) == pytest.approx(metric.headline(repeated))


def test_the_interval_is_paired_and_finds_a_real_gap():
    truth, (good, poor) = simulate(200, [SimulatedDetector(blind=0), SimulatedDetector(blind=0.4)], seed=0)
    same = compare(Metric("voc"), truth, good, good, samples=50)
    assert (same.low, same.high, same.tie) == (0, 0, True)
    gap = compare(Metric("voc"), truth, good, poor, samples=200)
    assert 0 < gap.low < gap.value < gap.high


def test_a_gap_that_comes_from_one_video_is_a_tie_when_videos_are_resampled():
    truth, [found] = simulate(200, [SimulatedDetector()], seed=0)
    worse = found[found.image >= 40]
    assert not compare(Metric("voc"), truth, found, worse, block=1, samples=200).tie
    by_video = compare(Metric("voc"), replace(truth, videos=truth.images // 40), found, worse, samples=200)
    assert by_video.tie
    assert by_video == compare(Metric("voc"), truth, found, worse, block=40, samples=200)
