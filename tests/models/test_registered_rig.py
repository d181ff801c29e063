"""A model that is trained on a registered rig, with no frame held out, takes that rig's raw files."""

import cv2
import numpy as np
import pytest
import yaml
from detectors import config
from mmengine.registry import RUNNERS

from fusion_heads.cli.main import main
from fusion_heads.data.manifest import load_manifest
from fusion_heads.data.synthetic.scenes import write_scenes
from fusion_heads.errors import InputError
from fusion_heads.models.predictor import Predictor
from fusion_heads.shipped import CARDS
from fusion_heads.visualization.panels import overlay


def prepare_rig(folder, shift):
    card = yaml.safe_load((CARDS / "demo.yaml").read_text())
    card["modalities"]["thermal"]["registration"] = {"matrix": [[2, 0, shift], [0, 2, 0.5]], "check": False}
    (folder / "demo.yaml").write_text(yaml.safe_dump(card, sort_keys=False))
    assert main(["prepare", str(folder / "demo.yaml"), str(folder / "source"), "--no-holdout"]) == 0


def test_the_checkpoint_carries_the_registration_to_predict_and_test(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_HEADS_DATA", str(tmp_path / "data"))
    write_scenes(tmp_path / "source", {"train": 4, "test": 1})
    for path in tmp_path.glob("source/*/ir/*"):
        cv2.imwrite(str(path), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)[::2, ::2])
    prepare_rig(tmp_path, shift=0.5)
    cfg = config("demo/early_tiny")
    cfg.work_dir, cfg.train_cfg.max_epochs = str(tmp_path / "run"), 1
    RUNNERS.build(cfg).train()

    test = load_manifest(tmp_path / "data/demo", "test")
    files = {name: test.file(test.images[0], name) for name in test.modalities}
    prepare_rig(tmp_path, shift=9)
    predictor = Predictor(cfg, tmp_path / "run/epoch_1.pth", "cpu")
    [frame] = predictor.frames(files).values()
    assert (predictor.load(frame).images["thermal"] == test.read(test.images[0], "thermal")).all()

    cfg.load_from = str(tmp_path / "run/epoch_1.pth")
    with pytest.raises(InputError, match=r"was trained with thermal files of .*registration"):
        RUNNERS.build(cfg).test()


def test_the_overlay_draws_the_second_sensors_edges_on_the_first():
    thermal = np.zeros((40, 40, 1), np.uint16)
    thermal[:, 25:] = 900
    blend = overlay([np.zeros((40, 40, 3), np.uint8), thermal])
    assert set(np.nonzero((blend == (0, 255, 255)).all(axis=2))[1]) in ({24}, {25})
