"""The aerial rows end to end, with a tiny detector on generated scenes."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from detectors import CONFIGS, batch, config, runner
from tables import rows_of
from trees import write_dota

from fusion_heads.cli.main import main
from fusion_heads.data.io.detections import read_detections, save_detections
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError
from fusion_heads.late import fuse
from fusion_heads.maps.misalignment import CONDITIONS, Misalignment
from fusion_heads.maps.shifts import SHIFT
from fusion_heads.maps.views import read_masks
from fusion_heads.metrics import read_labels
from fusion_heads.structures.detections import Detections

SMALL = {"model.backbone.init_cfg": None, "model.test_cfg.rpn.max_per_img": 8, "model.backbone.base_channels": 8}
SMALL |= {"model.neck.in_channels": [16, 32, 64], "model.roi_head.bbox_head.fc_out_channels": 16}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FUSION_HEADS_DATA", raising=False)
    write_dota(tmp_path / "source")
    shutil.copytree("source/train/images", "source/test/images")
    return prepare(load_card("dota", tiling=Tiling(128)), tmp_path / "source", Path("data/isaid1500"))


def maps(**options):
    cfg = config("isaid1500/early_binary_r18")
    cfg.val_dataloader.dataset.maps.update(options)
    return np.stack([inputs[3:].numpy() / 255 for inputs in batch(cfg, "val")["inputs"]])


def test_true_detections_put_the_masks_back_and_other_masks_are_another_frames(data):
    truth = read_labels(data["val"].labels_path)
    save_detections(
        "true.json", Detections(truth.images[truth.frame], truth.boxes, 0.9 + 0 * truth.labels, truth.labels)
    )
    true = maps(shift=(0, 0))
    assert abs(maps(realign="true.json") - true).sum() < 0.4 * abs(maps() - true).sum()
    np.testing.assert_array_equal(maps(shift=(0, 0), fault="other-image"), true[::-1])


def test_maps_are_made_from_the_whole_frame_and_then_cropped(data):
    cfg = config("isaid1500/early_binary_r18", train_dataloader__dataset__maps__method="presence")
    cfg.train_dataloader.dataset.pipeline[-2].update(size=(4, 4), on_object=0)
    frames = batch(cfg)
    labels = read_labels(data["train"].path)
    for index, inputs in enumerate(frames["inputs"]):
        assert inputs.shape == (18, 4, 4)
        assert set(np.flatnonzero(inputs[3:, 0, 0]) + 1) == set(labels.labels[labels.frame == index])


def test_a_study_of_every_kind_of_aerial_row_and_the_live_rule(data):
    tuned = {"config": str(CONFIGS / "isaid1500/early_binary_r18.py"), "start": "rgb", "maps": {"shift": [0, 0]}}
    rows = {"rgb": {"config": str(CONFIGS / "isaid1500/rgb_r18.py")}, "unshifted": tuned}
    rows["realigned"] = {"realign": "unshifted", "by": "rgb"}
    rows["context"] = {"rule": "context", "sources": ["rgb"], "sweep": ["maps"], "maps": {"shift": list(SHIFT)}}
    rows["context"]["options"] = {"judge": False}  # the live rule would judge from one frame at a time
    rows["both"] = {"rule": "context", "sources": ["realigned"]}
    study = {"rows": rows, "cfg_options": SMALL | {"train_cfg.max_epochs": 1}}
    Path("mine.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    assert main(["bench", "mine.yaml"]) == main(["report"]) == 0
    records = {row: json.loads(Path(f"benchmark/records/mine/{row}.seed0.json").read_text()) for row in rows}
    assert list(records["context"]["sweep"]["values"]) == [f"maps {name}" for name in CONDITIONS]
    assert list(records["both"]["weights"]) == ["unshifted", "rgb"]
    found = {row: read_detections(f"work_dirs/bench/mine/{row}/val.seed0.json") for row in rows}
    assert rows_of(found["realigned"]) != rows_of(found["unshifted"])
    masks = read_masks("data/isaid1500/val.json", Misalignment(SHIFT))
    expected = fuse([found["rgb"]], "context", masks=masks, judge=False)
    assert rows_of(found["context"]) == rows_of(expected)

    [checkpoint] = Path("work_dirs/bench/mine/rgb").glob("*/epoch_1.pth")
    options = SMALL | {
        "load_from": str(checkpoint),
        "test_dataloader.dataset.split": "val",
        "model.options.judge": False,
    }
    runner("isaid1500/late_context_r18", "live", **options, test_evaluator__out="live.json").test()
    np.testing.assert_allclose(np.sort(read_detections("live.json").scores), np.sort(expected.scores), atol=1e-4)


def test_unlabelled_images_are_predicted_into_task2_files(data):
    options = SMALL | {"test_dataloader.dataset.split": "unlabelled"}
    with pytest.raises(InputError, match="no labels to score"):
        runner("isaid1500/rgb_r18", "run", **options).test()
    runner("isaid1500/rgb_r18", "run", **options, test_evaluator__out="found.json").test()
    assert main(["task2", "data/isaid1500/unlabelled.scenes.json", "found.json", "--out", "task2"]) == 0
    lines = [line for path in Path("task2").iterdir() for line in path.read_text().splitlines()]
    assert {line.split()[0] for line in lines} == {"P0000", "P0001", "P0002"}
