"""From a card to a table in three commands."""

import cv2
import numpy as np
import torch
import yaml
from mmdet.registry import DATASETS, MODELS
from mmengine.registry import init_default_scope
from rig import CLASSES, write_rig

from fusion_heads.cli.main import main
from fusion_heads.models.configs import read_config

SMALL = {
    "model.backbone.init_cfg": None,
    "model.backbone.base_channels": 8,
    "model.backbone.stem_channels": 8,
    "model.neck.in_channels": [16, 32, 64],
    "model.test_cfg.rpn.max_per_img": 10,
    "model.train_cfg.rcnn.sampler.num": 8,
    "train_cfg.max_epochs": 1,
}


def test_a_card_gives_configs_a_study_and_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FUSION_HEADS_DATA", raising=False)
    command = ["prepare", str(write_rig(tmp_path / "my rig", count=8)), "my rig"]
    assert main(command) == 0
    study = tmp_path / "data/rig/study.yaml"
    edited = yaml.safe_load(study.read_text()) | {"cfg_options": SMALL}
    assert edited.pop("folds") == 3  # which would train each row three times
    study.write_text(yaml.safe_dump(edited, sort_keys=False))
    assert main(command) == 0  # keeps the edit
    assert main(["bench", "rig"]) == main(["report"]) == 0
    report = (tmp_path / "RESULTS.md").read_text()
    for row in ("rgb", "thermal", "radar", "early", "middle", "late-nms", "late-bayes", "rgb-twice", "late-two-seeds"):
        assert f"\n| {row} |" in report

    init_default_scope("mmdet")
    for size in ("r18", "r50"):
        cfg = read_config(f"data/rig/configs/late_nms_{size}.py")
        assert (cfg.model.classes, list(cfg.model.members)) == (CLASSES, ["rgb", "thermal", "radar"])
    # All 16 bits reach normalisation, here without the resizing that would blend them.
    cfg.train_dataloader.dataset.pipeline[2].transforms = [dict(type="RandomFlip", prob=1.0)]
    frame = DATASETS.build(cfg.train_dataloader.dataset)[0]
    stored = cv2.imdecode(np.fromfile(frame["data_samples"].img_path.replace(".PNG", "_ir.tif"), np.uint8), -1)
    assert torch.equal(frame["inputs"][3], torch.from_numpy(stored[:, ::-1].astype(np.float32)))
    preprocessor = MODELS.build(cfg.model.data_preprocessor | {"sensors": cfg.model.sensors})
    inputs = preprocessor({key: [value] for key, value in frame.items()})["inputs"][0]
    assert len(inputs[3].unique()) == len(np.unique(stored)) > 2000
    assert inputs.mean(dim=(1, 2)).abs().max() < 1.5
