"""A new user's own masks, from `prepare` to a table and to `predict`, with no config written by hand."""

import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from small_source import SmallSource

from fusion_heads.cli.main import main
from fusion_heads.data.io.detections import read_detections
from fusion_heads.errors import InputError
from fusion_heads.models.configs import read_config
from fusion_heads.models.predictor import Predictor

SMALL = {"model.backbone.init_cfg": None, "model.backbone.base_channels": 8, "model.neck.in_channels": [16, 32, 64]}
SMALL |= {"model.test_cfg.rpn.max_per_img": 8, "model.roi_head.bbox_head.fc_out_channels": 16}
SMALL |= {f"{split}_dataloader.dataset.pipeline.1.transforms.0.scale": (64, 64) for split in ("val", "test")}
SMALL |= {"train_dataloader.dataset.pipeline.2.transforms.0.ratio_range": (0.12, 0.13), "train_cfg.max_epochs": 1}


def test_roads_and_one_classs_masks_go_from_prepare_to_a_table_and_to_a_large_scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FUSION_HEADS_DATA", raising=False)
    source = SmallSource(tmp_path)
    person, road = np.zeros((2, 64, 64), np.uint8)
    person[24:40, 24:40] = road[:, 10:14] = 255
    for split in ("train", "val", "test"):
        source.add_frames(split, "ab", size=(64, 64))
        for name in "ab":
            source.put(f"masks/{split}/person/{name}.png", person)
            source.put(f"masks/{split}/roads/{name}.png", road)
    name = source.card().name
    assert main(["prepare", "card.yaml", "source", "--masks", "source/masks", "--tile", "64", "--overlap", "0"]) == 0

    path = Path("data", name, "masks_study.yaml")
    study = yaml.safe_load(path.read_text())
    del study["rows"]["early-masks"], study["rows"]["context-propose"]  # to save time
    options = {key: str(value) if isinstance(value, tuple) else value for key, value in SMALL.items()}
    path.write_text(yaml.safe_dump(study | {"cfg_options": options}, sort_keys=False))
    assert main(["bench", str(path)]) == main(["report"]) == 0
    assert all(row in Path("RESULTS.md").read_text() for row in study["rows"])
    alone = json.loads(next(Path().rglob("masks-alone.seed0.json")).read_text())
    assert (alone["scores"]["val"]["values"]["AP50"], alone["cost"]["parameters"]) == (100, 0)  # nothing shifted them
    assert read_config(path.with_name("configs") / "masks_early_r50.py").model.sensors.maps.mean == [0, 0]

    # Even a config that simulates shifts leaves the masks of new frames where they are.
    options = SMALL | {"test_dataloader.dataset.maps.shift": (0.2, 0.2)}
    cfg = read_config(path.with_name("configs") / "masks_encoder_r18.py", options)
    predictor = Predictor(cfg, next(Path("work_dirs").rglob("mask-encoder/*/epoch_1.pth")))
    source.add_frames("new", ["scene"], labels=None, size=(128, 192))
    inputs = {"rgb": "source/new/rgb", "masks": "source/new/masks"}
    source.put("new/masks/person/scene.png", np.tile(person, (2, 3)))
    with pytest.raises(InputError, match="has no folder roads"):
        predictor.run(inputs)
    source.put("new/masks/roads/scene.png", np.tile(road, (2, 3)))
    tiles = list(predictor.load(predictor.frames(inputs)["scene"]).batches)
    np.testing.assert_array_equal([tile["inputs"][0][3:] for tile in tiles], [[person, road]] * 6)
    predictor.run(inputs, "new")

    fusing = ["fuse", "new/detections.json", "--rule", "context", "--masks", "source/new/masks", "--out", "fused.json"]
    assert main([*fusing, "--option", "propose=true", "--option", "judge=false", "--option", "reach=0"]) == 0
    assert abs(read_detections("fused.json").boxes - [152, 88, 168, 104]).max(axis=1).min() <= 1
