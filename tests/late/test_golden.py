"""Recorded scores rest on what each rule does. golden.json has release 0.2.2's output for the rules that it had."""

import json
from pathlib import Path

import numpy as np
import pytest

from fusion_heads.late import Calibration, Detections, fuse
from fusion_heads.late.calibration.score_maps import ScoreMap
from fusion_heads.late.registry import RULES

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())
# Image, class, box and score. They hold an agreement, a duplicate, a loose box, a neighbour and lone boxes.
SOURCES = [
    [
        (0, 1, 10, 10, 30, 70, 0.9),
        (0, 1, 13, 16, 33, 76, 0.3),
        (0, 1, 21, 10, 41, 70, 0.6),
        (0, 2, 60, 40, 90, 60, 0.2),
        (1, 1, 40, 20, 60, 80, 0.55),
    ],
    [(0, 1, 12, 9, 31, 72, 0.7), (0, 2, 62, 41, 91, 63, 0.35), (1, 1, 47, 22, 68, 84, 0.8), (1, 2, 5, 5, 25, 20, 0.04)],
]
STATES = {
    "mocae": {"curves": [[[0, 0.5, 1], [0, 0.2, 0.9]], [[0, 1], [0, 0.8]]]},
    "stack": {"shared": [1, 0.5, -1, 0.3, 0.2, -0.1], "classes": {"2": [0.8, 0, 0, 0.5, 0, 0.3]}},
}


def output(name):
    columns = [np.array(rows) for rows in SOURCES]
    sources = [Detections(rows[:, 0].astype(int), rows[:, 2:6], rows[:, 6], rows[:, 1]) for rows in columns]
    if name in STATES:
        options = {"boxes": "score"} if name == "stack" else {}
        return Calibration([ScoreMap("a", False), ScoreMap("b", False)], {name: options}, STATES).fuse(sources)
    if not RULES[name].masks:
        return fuse(sources, name)
    masks = np.zeros((2, 100, 100, 2), dtype=bool)
    masks[0, 13:73, 14:34, 0] = masks[1, 20:82, 45:66, 0] = masks[0, 38:58, 58:88, 1] = True
    return fuse(sources, name, masks=dict(enumerate(masks)), judge=False)


@pytest.mark.parametrize("name", RULES)
def test_a_built_in_rule_gives_its_golden_output(name):
    fused, expected = output(name), np.array(GOLDEN[name])
    rows = np.column_stack([fused.image, fused.labels, fused.boxes.round(3), fused.scores])
    np.testing.assert_allclose(sorted(rows.tolist()), expected, rtol=0, atol=1e-6)
