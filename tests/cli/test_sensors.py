"""`--sensor`, on a rig whose thermal camera has half the pixels of the colour one's middle, and sees past its right."""

import json

import numpy as np
import pytest
from small_source import SmallSource

from fusion_heads.cli.main import main

MATRIX = [[2, 0, 16.5], [0, 2, 8.5]]  # so the labelled box, 24 18 40 30, is 4 5 12 11 in the thermal 32x20
IN_THERMAL = f"0 {8 / 32} {8 / 20} {8 / 32} {6 / 20} 0.9\n"


@pytest.fixture
def rig(tmp_path, monkeypatch):
    small = SmallSource(tmp_path)
    small.add_frames("train", "ab")
    for name in "ab":
        small.put(f"train/ir/{name}.png", np.zeros((20, 32), np.uint8))
        small.put(f"rgb/{name}.txt", "0 0.5 0.5 0.25 0.25 0.8\n")
        small.put(f"thermal/{name}.txt", IN_THERMAL + "0 0.9 0.5 0.1 0.1 0.95\n")  # the second is outside
    thermal = {"folder": "ir", "channels": 1, "registration": {"matrix": MATRIX, "check": False}}
    small.prepare(modalities={"rgb": {"folder": "rgb", "channels": 3}, "thermal": thermal})
    monkeypatch.chdir(small.root)
    return small


@pytest.mark.parametrize("source", ["thermal", "thermal.json"])
def test_boxes_on_the_raw_thermal_images_score_as_the_labels_do(rig, capsys, source):
    rig.put("thermal.json", [dict(image_id=name, category_id=1, bbox=[4, 5, 8, 6], score=0.9) for name in "ab"])
    assert main(["eval", "../out/train.json", source, "--metric", "coco", "--json", "--sensor", source, "thermal"]) == 0
    assert json.loads(capsys.readouterr().out)["AP"] == pytest.approx(100)


@pytest.mark.parametrize("flag", ["--labels", "--rig"])
def test_each_sensors_box_of_an_object_is_fused_into_one(rig, flag):
    sensor = ["--sensor", "thermal", "thermal", flag, "../out/train.json"]
    assert main(["fuse", "rgb", "thermal", "--rule", "average", "--out", "fused", *sensor]) == 0
    assert np.loadtxt("fused/a.txt") == pytest.approx([0, 0.5, 0.5, 0.25, 0.25, 0.85])


@pytest.mark.parametrize(
    ("modality", "message"),
    [("thermal", "outside the sensor's 32x20"), ("rgb", "no registration for 'rgb'. Use thermal")],
)
def test_boxes_that_are_on_the_reference_already_are_not_moved(rig, capsys, modality, message):
    rig.put("own.json", [dict(image_id="a", category_id=1, bbox=[40, 30, 8, 6], score=0.9)])
    assert main(["eval", "../out/train.json", "own.json", "--metric", "coco", "--sensor", "own.json", modality]) == 1
    assert message in capsys.readouterr().err
