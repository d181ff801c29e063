import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.errors import InputError
from fusion_heads.late import read_detections
from fusion_heads.metrics import read_labels
from fusion_heads.structures.boxes import from_xywh
from fusion_heads.structures.detections import Detections, Origin
from fusion_heads.structures.join import aligned, joined

TRUTH, (RGB, THERMAL) = simulate(100, [SimulatedDetector()] * 2, seed=0, classes=3)
THERMAL = THERMAL[THERMAL.image < 97]
BOXES = THERMAL.boxes
MISTAKES = {
    "seem to be corners": replace(THERMAL, boxes=from_xywh(BOXES)),
    "give the centre": replace(THERMAL, boxes=BOXES + np.tile(BOXES[:, 2:] - BOXES[:, :2], 2) / 2),
    "y before x": replace(THERMAL, boxes=BOXES[:, [1, 0, 3, 2]]),
    "fractions of the image": replace(THERMAL, boxes=BOXES / [640, 512, 640, 512]),
    "times as wide": replace(THERMAL, boxes=BOXES * [0.65, 0.8, 0.65, 0.8]),
    "frames are off by one": replace(THERMAL, image=THERMAL.image + 1),
    "frames are off by 9": replace(THERMAL, image=THERMAL.image + 9)[THERMAL.image < 90],
    "some of its frames are off by two": replace(THERMAL, image=THERMAL.image + 2 * (THERMAL.image > 70)),
    "classes are off by one": replace(THERMAL, labels=THERMAL.labels - 1),
    "classes are in another order": replace(THERMAL, labels=4 - THERMAL.labels),
    "likely for another split": simulate(100, [SimulatedDetector()], seed=1, classes=3)[1][0],
}


def from_file(detections, name="a.json", trusted=False):
    return replace(detections, origin=Origin(Path(name), trusted=trusted))


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_against_the_labels_is_named(cause):
    with pytest.raises(InputError, match=rf"a\.json: .*{cause}.*--trust"):
        joined(from_file(MISTAKES[cause]), TRUTH)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("cause", MISTAKES)
def test_a_mistake_against_another_source_is_named_whichever_comes_first(cause, order):
    with pytest.raises(InputError, match=cause):
        aligned([from_file(RGB, "rgb.json"), from_file(MISTAKES[cause])][::order])


@pytest.mark.parametrize("cause", MISTAKES)
def test_trust_passes_every_guess(cause):
    _, result = aligned([from_file(RGB), from_file(MISTAKES[cause], trusted=True)])
    np.testing.assert_array_equal(result.boxes, MISTAKES[cause].boxes)


def test_what_was_made_in_memory_is_not_guessed_about():
    assert joined(MISTAKES["likely for another split"], TRUTH) is MISTAKES["likely for another split"]


@pytest.mark.parametrize("seed", range(30))
def test_weak_detectors_pass(seed):
    rng = np.random.default_rng(seed)
    weak = [SimulatedDetector(rng.uniform(0, 0.9), rng.uniform(-1.5, 3), rng.uniform(0.05, 0.4)) for _ in range(2)]
    truth, sources = simulate(int(rng.choice([10, 30, 300])), weak, seed, classes=int(rng.choice([1, 3, 15])))
    sources = [from_file(source) for source in sources]
    assert [len(result) for result in (joined(sources[0], truth), aligned(sources)[1])] == list(map(len, sources))


def test_a_detector_that_has_learned_nothing_and_knows_it_passes():
    guesses = replace(MISTAKES["likely for another split"], scores=MISTAKES["likely for another split"].scores / 4)
    assert len(joined(from_file(guesses), TRUTH)) == len(guesses)


def test_a_sensor_that_is_out_of_register_by_a_frames_motion_passes():
    frame, lane = np.arange(120) // 3, np.arange(120) % 3
    boxes = from_xywh(np.column_stack([20 + 7 * frame + 60 * lane, 100 + 40 * lane, np.tile([24, 60], (120, 1))]))
    rgb = from_file(Detections(frame, boxes, np.full(120, 0.9), np.ones(120)))
    assert len(aligned([rgb, replace(rgb, boxes=boxes + np.array([7, 0, 7, 0]))])[1]) == 120


@pytest.mark.parametrize(
    ("labels", "pattern", "count"),
    [("kaist-detections/KAIST_annotation.json", "*.txt", 9), ("kitti-detections/labels.json", "*a*r*.json", 2)],
)
def test_no_published_file_is_refused(real_data, labels, pattern, count):
    truth = read_labels(real_data / labels)
    sources = [read_detections(path) for path in truth.path.parent.glob(pattern)]
    for pair in itertools.permutations(sources, 2):
        aligned(pair)
    assert len([joined(source, truth) for source in sources]) == count
