import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from tables import assert_same_rows, rows_of
from trees import write_dota

from fusion_heads.cli.main import main
from fusion_heads.data.io.detections import save_detections
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError
from fusion_heads.late import Calibration, Detections, check_rule, fuse, read_detections
from fusion_heads.late.fitting import CrossValidation
from fusion_heads.maps.realignment import Realignment, realigned_map
from fusion_heads.maps.shifts import random_shift, shifted
from fusion_heads.metrics import Metric, read_labels

METRIC = Metric("voc")
BOXES = np.array([[40, 50, 60, 64], [100, 30, 112, 60], [120, 130, 160, 150.0]])


def painted(boxes, shape=(200, 200)):
    mask = np.zeros(shape, bool)
    for x1, y1, x2, y2 in boxes.clip(0).round().astype(int):
        mask[y1:y2, x1:x2] = True
    return mask


@pytest.mark.parametrize("seed", range(5))
def test_the_shift_is_found_despite_false_detections(seed):
    rng = np.random.default_rng(seed)
    boxes = 3 * BOXES
    shift, corners = random_shift(rng, rng.uniform(0, 59)), rng.uniform(0, 550, (10, 2))
    mask = shifted(painted(boxes, (600, 600)), *shift)
    detections, scores = np.vstack([boxes, np.hstack([corners, corners + 40])]), np.append([0.6] * 3, rng.random(10))
    aligned = Realignment(mask, detections, scores)
    assert tuple(aligned.best) == shift
    assert aligned.overlaps(boxes).max(axis=1) == pytest.approx(1)
    assert abs(realigned_map(mask, detections, scores) - painted(boxes, (600, 600))).sum() < 0.3 * mask.sum()


def test_the_fit_of_a_box_equals_a_count_of_pixels():
    rng = np.random.default_rng(0)
    mask, shifts = rng.random((40, 50)) < 0.4, rng.integers(-12, 13, (8, 2))
    boxes = np.array([[0, 0, 15, 10], [20, 12, 45, 38], [44, 30, 50, 40]])
    shares = Realignment(mask, boxes * 1.0, np.ones(3)).shares(boxes * 1.0, shifts)
    for (n, box), (s, (dx, dy)) in itertools.product(enumerate(boxes), enumerate(shifts)):
        band = np.maximum((box[2:] - box[:2]) // 5, 2)
        inner, outer = (shifted(painted(b[None], mask.shape), dx, dy) for b in (box, box + np.r_[-band, band]))
        expected = [(mask & part).sum() / max(part.sum(), 1) for part in (inner, outer & ~inner)]
        visible = inner.sum() / np.prod(box[2:] - box[:2])
        assert [shares.inside[n, s], shares.around[n, s], shares.visible[n, s]] == pytest.approx([*expected, visible])


def test_with_no_detection_the_mask_spreads_evenly_over_every_shift():
    spread = realigned_map(painted(np.array([[100, 100, 101, 101]])), BOXES[:0], np.zeros(0))
    assert spread.sum() == pytest.approx(1, abs=1e-3)
    assert spread[100, 100] == pytest.approx(spread[100, 119]) == pytest.approx(1 / (np.pi * 20.5**2), rel=0.02)


def test_a_box_on_the_mask_gains_and_one_whose_object_left_the_frame_is_not_punished():
    leaves, false = [185, 80, 199, 94], [20, 150, 40, 170]
    boxes = np.array([*BOXES, leaves, false, BOXES[0]])
    masks = np.dstack([shifted(painted(boxes[:4]), 17, 0), np.zeros((200, 200))])
    detections = Detections(np.full(6, "a"), boxes, np.full(6, 0.5), [1, 1, 1, 1, 1, 2])
    fused = fuse([detections], "context", masks={"a": masks}, judge=False)
    score = {(*box, label): value for box, label, value in zip(fused.boxes, fused.labels, fused.scores, strict=True)}
    assert score[(*BOXES[0], 1)] > 0.8 > score[(*leaves, 1)] > 0.1 > score[(*false, 1)]
    assert score[(*BOXES[0], 2)] < 0.05


def test_a_missed_object_is_proposed_where_the_other_detections_put_it():
    masks = {0: np.dstack([shifted(painted(BOXES), 11, -9)] * 2)}
    detections = Detections(np.zeros(2, int), BOXES[:2], np.full(2, 0.9), [1, 1])
    assert len(fuse([detections], "context", masks=masks)) == 2
    added = fuse([detections], "context", masks=masks, propose=True, judge=False)[2:]
    assert (added.labels.tolist(), added.boxes[0].tolist()) == ([1, 2, 2, 2], BOXES[2].tolist())
    assert added.scores[0] > 1.2 * added.scores[1:].max()  # nothing settles the second class's shift
    assert not any(check_rule("context", propose=True).values())


def test_objects_are_proposed_in_the_frames_that_the_detector_saw_and_found_nothing_in():
    masks = dict.fromkeys("abc", painted(BOXES)[..., None])
    detections = Detections(np.full(3, "a"), BOXES, np.full(3, 0.9), np.ones(3), seen=np.array(["a", "b"]))
    fused = fuse([detections], "context", masks=masks, propose=True)
    np.testing.assert_array_equal(sorted(fused.boxes[fused.image == "b"].tolist()), BOXES)
    assert set(fused.image) == {"a", "b"}
    assert set(fuse([detections], "context", masks=masks, propose=True, everywhere=False).image) == {"a"}


def test_at_its_defaults_context_gains_from_good_masks_and_keeps_the_detectors_scores_with_poor_ones():
    labels, [detections] = simulate(30, [SimulatedDetector()], seed=0, classes=2)
    detections = replace(detections, scores=detections.scores * np.random.default_rng(0).random(len(detections)))

    def fused(offset=0, shift=20, classes=(1, 2)):
        masks = {}
        for image in range(30):
            own = labels.frame == (image + offset) % 30
            layers = [painted(labels.boxes[own & (labels.labels == k) & (k in classes)], (512, 640)) for k in (1, 2)]
            masks[image] = shifted(np.dstack(layers), shift, 0)
        return fuse([detections], "context", masks=masks)

    alone = fuse([detections], "nms")
    score = METRIC.score(labels, alone)["AP50"]
    assert METRIC.score(labels, fused())["AP50"] > score + 5
    for poor in (fused(offset=7), fused(shift=128), fused(classes=())):
        assert METRIC.score(labels, poor)["AP50"] > score - 1
    partly = fused(classes=(1,))
    assert_same_rows(partly[partly.labels == 2], rows_of(alone[alone.labels == 2]))


def test_masks_with_no_information_cost_nothing_once_calibrated():
    labels, [detections] = simulate(80, [SimulatedDetector()], seed=0, classes=2)
    detections = replace(detections, scores=detections.scores * np.random.default_rng(0).random(len(detections)) ** 2)

    def gain(offset):
        frames = {image: labels.frame == (image + offset) % 80 for image in range(80)}
        own = {
            i: [painted(labels.boxes[f & (labels.labels == k)], (512, 640)) for k in (1, 2)] for i, f in frames.items()
        }
        masks = {image: np.dstack([shifted(mask, 6, -4) for mask in both]) for image, both in own.items()}
        folds = CrossValidation(labels, {"a": detections}, METRIC, "context", {"reach": 0.015}, masks)
        return (
            METRIC.score(labels, folds.fuse([detections], masks=masks))["AP50"]
            - METRIC.score(labels, detections)["AP50"]
        )

    assert gain(0) > 5
    assert gain(7) > -1


@pytest.mark.parametrize("tiling", [Tiling(400, 260), Tiling(320)])
def test_commands_use_the_masks_of_tiles_and_of_resized_scenes(tiling, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_dota(tmp_path / "dota")
    prepare(load_card("dota", tiling=tiling), tmp_path / "dota", tmp_path / "out")
    labels = read_labels("out/train.scenes.json")
    count, image = len(labels.boxes), labels.images[labels.frame]
    scores, small = np.repeat([0.4, 0.6], count), labels.boxes[:, [0, 1, 0, 1]] + [0, 0, 25, 25]
    detections = Detections(np.tile(image, 2), np.vstack([labels.boxes, small]), scores, np.tile(labels.labels, 2))
    save_detections("found.json", detections)
    masks = ["--masks", "out/train.json", "--misalign"]
    assert main(["fuse", "found.json", "--rule", "context", *masks, "--out", "fused.json"]) == 0
    assert (
        METRIC.score(labels, detections)["AP50"] < 51 < 90 < METRIC.score(labels, read_detections("fused.json"))["AP50"]
    )

    save_detections("few.json", detections[np.unique(image, return_index=True)[1]])
    proposing = ["--rule", "context", "--option", "propose=true", "--option", "reach=0", *masks[:2]]
    assert main(["fuse", "few.json", *proposing, "--out", "fused.json"]) == 0
    hits = METRIC.match(labels, read_detections("fused.json")).hit
    assert hits.sum() > len(labels.images)
    assert hits.all() or tiling.overlap  # a tile may hold only a part of an object

    fitting = ["calibrate", str(labels.path), "found.json", "--rule", "context", "--option", "around=0", *masks]
    assert main([*fitting, "--out", "fitted.json"]) == 0
    fitted = Calibration.load("fitted.json").rules["context"]
    assert (fitted["around"], fitted["overlap"] > 0) == (0, True)
    assert main(["fuse", "found.json", "--calibration", "fitted.json", *masks, "--out", "fused.json"]) == 0
    for arguments, message in {
        ("--rule", "context"): "needs masks",
        ("--rule", "context", "--masks", "out/val.json"): "'P0000' is none of",
        ("--masks", "out/train.json"): "takes no masks",
    }.items():
        assert main(["fuse", "found.json", *arguments, "--out", "fused.json"]) == 1
        assert message in capsys.readouterr().err


def test_the_type_of_an_image_id_does_not_matter_but_the_shape_of_its_masks_does():
    detections, mask = Detections(np.full(3, 7), BOXES, np.full(3, 0.5), np.ones(3)), painted(BOXES)
    by_number, by_text = (fuse([detections], "context", masks={key: mask[..., None]}) for key in (7, "7"))
    assert_same_rows(by_number, rows_of(by_text))
    with pytest.raises(InputError, match=r"Give \[H, W, classes\]"):
        fuse([detections], "context", masks={7: mask})


def test_a_calibration_of_the_first_version_trusts_the_masks_as_it_did(tmp_path):
    stored = {
        "format": "fusion-heads-calibration",
        "version": 1,
        "sources": [{"name": "rgb", "margins": False, "slope": 1.0, "offset": 0.0}],
        "rules": {"context": {"reach": 0.1, "propose": True}},
    }
    (tmp_path / "calibration.json").write_text(json.dumps(stored))
    detections = Detections(np.full(3, "a"), BOXES, np.full(3, 0.5), [1, 1, 1])
    masks = {"a": np.zeros((200, 200, 1))}

    fused = Calibration.load(tmp_path / "calibration.json").fuse([detections], masks=masks)

    trusting = fuse([detections], "context", masks=masks, propose=True, judge=False, everywhere=False)
    assert fused.scores == pytest.approx(trusting.scores)
    assert fused.scores != pytest.approx(fuse([detections], "context", masks=masks, propose=True).scores)
