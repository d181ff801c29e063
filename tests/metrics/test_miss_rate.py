import json
import math
from dataclasses import replace

import numpy as np
import pytest
from tables import BOX, crowded, iou, rows_of, shared_area, table, write_labels

from fusion_heads.errors import InputError
from fusion_heads.late import read_detections
from fusion_heads.metrics import Metric, read_labels
from fusion_heads.metrics.miss_rate import in_setting
from fusion_heads.structures.detections import Detections

METRIC = Metric("miss-rate")
EXPECTED = {
    "TFDet": (4.46, 5.22, 3.36),
    "CFR": (5.96, 7.77, 2.40),
    "GAFF": (6.48, 8.35, 3.46),
    "MLPD": (7.58, 7.95, 6.95),
    "MBNet": (8.13, 8.28, 7.86),
    "MSDS-RCNN": (11.34, 10.53, 12.94),
    "FusionRPN-BF": (18.29, 19.57, 16.27),
    "YOLOv3-thermal": (21.50, 27.65, 9.34),
    "YOLOv3-rgb": (27.46, 20.33, 42.13),
}


def slow_miss_rate(objects, flagged, detections, frames):
    boxes = list(zip(objects.image, objects.boxes.tolist(), strict=True))
    ignored = [flag or box[3] - box[1] < 55 for flag, (_, box) in zip(flagged, boxes, strict=True)]
    taken, outcomes = set(), []
    for image, _, score, box in rows_of(detections):
        here = [n for n, (frame, _) in enumerate(boxes) if frame == image]
        best = max([(iou(box, boxes[n][1]), n) for n in here if not ignored[n] and n not in taken], default=(0, 0))
        if best[0] >= 0.5:
            taken.add(best[1])
            outcomes.append((score, True))
        elif not any(ignored[n] and shared_area(box, boxes[n][1]) >= 0.5 * shared_area(box, box) for n in here):
            outcomes.append((score, False))
    hits = [hit for _, hit in sorted(outcomes, key=lambda outcome: -outcome[0])]
    logs = []
    for k in range(9):
        allowed = [n for n in range(len(hits) + 1) if hits[:n].count(False) / frames <= 10 ** (-2 + k / 4)]
        logs.append(math.log(max(1e-10, 1 - sum(hits[: allowed[-1]]) / ignored.count(False))))
    return 100 * math.exp(sum(logs) / 9)


@pytest.mark.parametrize("seed", range(15))
def test_equals_the_slow_version_in_any_order(tmp_path, seed, monkeypatch):
    monkeypatch.setattr("fusion_heads.structures.groups._PAIRS", 50)
    rng = np.random.default_rng(seed)
    objects, detections, flagged = crowded(rng, 60, 20, 1), crowded(rng, 150, 24, 1), rng.random(60) < 0.1
    truth = write_labels(tmp_path / "l.json", objects, 30, flagged)
    scores = [METRIC.score(truth, rows)["all"] for rows in (detections, detections[rng.permutation(150)])]
    assert scores == pytest.approx([slow_miss_rate(objects, flagged, detections, 30)] * 2)


def test_frames_with_no_detection_keep_their_objects(tmp_path):
    truth = write_labels(tmp_path / "l.json", table(*((BOX, 1, image) for image in range(4))))
    assert METRIC.score(truth, table((BOX, 0.9))) == {"all": pytest.approx(75)}
    assert METRIC.score(truth, table((BOX, 0.9))[:0]) == {"all": 100}
    with pytest.raises(InputError, match="no labelled object counts"):
        Metric("miss-rate", "heavy").score(truth, table((BOX, 0.9)))


def test_borders_and_unsure_classes_are_ignore_regions(tmp_path):
    edges = [[5, 5, 30, 70], [4, 5, 30, 70], [600, 440, 635, 507], [600, 440, 636, 507], [600, 440, 635, 508]]
    objects = table(*((box, 1) for box in edges), (BOX, 1, 0, 2))
    truth = in_setting(write_labels(tmp_path / "l.json", objects, classes=("person", "people")), "reasonable")
    assert truth.ignore.tolist() == [False, True, False, True, True, True]
    assert set(truth.labels) == {1}


def test_kaist_names_give_day_night_and_videos(tmp_path):
    names = ["set06/V000/I00019", "set06/V000/I00039", "set08/V000/I00019", "set09/V000/I00019"]
    images = [{"id": n, "im_name": name} for n, name in enumerate(names)]
    (tmp_path / "l.json").write_text(json.dumps({"images": images[::-1], "categories": [], "annotations": []}))
    truth = read_labels(tmp_path / "l.json")
    assert (truth.videos.tolist(), truth.tags["night"].tolist()) == ([0, 0, 1, 2], [False, False, False, True])


@pytest.fixture
def kaist(real_data):
    return read_labels(real_data / "kaist-detections/KAIST_annotation.json")


@pytest.mark.parametrize("name", EXPECTED)
def test_published_detectors(kaist, name):
    detections = read_detections(kaist.path.with_name(f"{name}.txt"), kaist)
    for rows in (detections, detections[::-1], detections[np.random.default_rng(0).permutation(len(detections))]):
        assert tuple(METRIC.score(kaist, rows).values()) == pytest.approx(EXPECTED[name], abs=0.01)


def test_kaist_settings_and_two_correct_boxes(kaist):
    counts = {name: (~in_setting(kaist, name).ignore).sum() for name in ("reasonable", "all", "small", "heavy")}
    assert counts == {"reasonable": 1455, "all": 3276, "small": 1055, "heavy": 161}
    two = np.flatnonzero(~in_setting(kaist, "reasonable").ignore)[:2]
    detections = Detections(kaist.images[kaist.frame[two]], kaist.boxes[two], [0.9, 0.8], [1, 1])
    assert METRIC.score(kaist, detections)["all"] == pytest.approx(99.86, abs=0.005)
    assert METRIC.score(kaist, replace(detections, image=detections.image.astype(str))) == METRIC.score(
        kaist, detections
    )
