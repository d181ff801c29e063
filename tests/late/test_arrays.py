"""ensemble_boxes.json has generated boxes, and what ensemble-boxes' weighted_boxes_fusion made of them."""

import json
from pathlib import Path

import numpy as np
import pytest

from fusion_heads.errors import InputError
from fusion_heads.late import fuse_frame, weighted_boxes_fusion

STORED = json.loads(Path(__file__).with_name("ensemble_boxes.json").read_text())
INPUTS = [STORED[key] for key in ("boxes", "scores", "labels")]
UNIT_BOX = [0.1, 0.1, 0.3, 0.7]


def assert_as_stored(result, case):
    for values, key in zip(result, ("boxes", "scores", "labels"), strict=True):
        np.testing.assert_allclose(values, case[key], rtol=0, atol=1e-6)


@pytest.mark.parametrize("case", STORED["cases"], ids=lambda case: str(case["options"]))
def test_weighted_boxes_fusion_equals_ensemble_boxes(case):
    with pytest.warns(UserWarning, match="clipped"):
        assert_as_stored(weighted_boxes_fusion(*INPUTS, **case["options"]), case)


@pytest.mark.parametrize("case", STORED["cases"][:2], ids=["defaults", "weights"])
def test_the_rule_wbf_equals_ensemble_boxes_on_boxes_inside_the_image(case):
    options, sources = case["options"], []
    for boxes, scores, labels in zip(*INPUTS, strict=True):
        corners = np.sort(np.reshape(boxes, (-1, 2, 2)), axis=1).clip(0, 1)
        kept = (corners[:, 1] > corners[:, 0]).all(axis=1) & (np.array(scores) >= options.get("skip_box_thr", 0))
        sources.append((640 * corners.reshape(-1, 4)[kept], np.array(scores)[kept], np.array(labels)[kept]))
    settings = {"iou": options.get("iou_thr", 0.55), "weights": options.get("weights")}
    boxes, scores, labels = fuse_frame(*zip(*sources, strict=True), "wbf", **settings)
    assert_as_stored((boxes / 640, scores, labels), case)


@pytest.mark.parametrize("function", [fuse_frame, weighted_boxes_fusion])
def test_sources_with_no_box_give_typed_empty_arrays(function):
    assert [values.shape for values in function([[], []], [[], []], [[], []])] == [(0, 4), (0,), (0,)]


def test_boxes_that_are_all_skipped_give_empty_arrays():
    result = weighted_boxes_fusion([[UNIT_BOX]], [[0.1]], [[0]], skip_box_thr=0.5)
    assert [values.shape for values in result] == [(0, 4), (0,), (0,)]


def test_the_callers_boxes_are_not_clipped_in_place():
    boxes = np.array([[-0.1, 0.1, 0.3, 0.7]])
    with pytest.warns(UserWarning):
        weighted_boxes_fusion([boxes], [[0.5]], [[0]])
    assert boxes[0, 0] == -0.1


@pytest.mark.parametrize(
    ("boxes", "options", "message"),
    [
        ([[10, 10, 30, 70]], {}, "from 0 to 1"),
        ([UNIT_BOX, UNIT_BOX], {}, "shapes"),
        ([[0.1, np.nan, 0.3, 0.7]], {}, "NaN"),
        ([UNIT_BOX], {"weights": [1, 2]}, "one for each model"),
        ([UNIT_BOX], {"conf_type": "mean"}, "Unknown conf_type"),
    ],
)
def test_bad_arguments_are_refused(boxes, options, message):
    with pytest.raises(InputError, match=message):
        weighted_boxes_fusion([boxes], [[0.5]], [[0]], **options)


def test_a_frame_of_widths_and_heights_is_refused():
    with pytest.raises(InputError, match="negative size"):
        fuse_frame([[[100, 100, 20, 60]]], [[0.5]], [[0]])
