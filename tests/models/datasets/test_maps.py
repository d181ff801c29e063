import json

import numpy as np
import pytest
import torch
from detectors import batch, build, config, runner
from mmdet.registry import DATASETS, TRANSFORMS
from mmengine.registry import init_default_scope
from trees import write_dota

from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError
from fusion_heads.late import read_detections
from fusion_heads.models.datasets.transforms.corruptions import with_fault
from fusion_heads.models.datasets.transforms.geometry import Registered
from fusion_heads.models.datasets.transforms.maps import MapMaker, MapOptions


def maps(frame_number=1, **options):
    masks = np.zeros((200, 200, 1), np.uint16)
    masks[99:102, 99:102] = 0b101
    options.setdefault("shift", (0.05, 0.1))
    return MapMaker(MapOptions(method="binary", **options), ["a", "b", "c"])(masks, frame_number)


def test_each_class_moves_on_its_own_by_5_to_10_percent_in_any_direction():
    np.random.seed(0)
    shifts = np.array(
        [[np.argwhere(drawn[..., k]).mean(axis=0) - 100 for k in (0, 2)] for drawn in (maps() for _ in range(200))]
    )
    lengths = np.linalg.norm(shifts, axis=2)
    assert 9.2 < lengths.min() < 11 < 19 < lengths.max() < 20.8
    assert np.abs(shifts.mean(axis=0)).max() < 2.5
    assert abs(np.corrcoef(shifts[:, 0].ravel(), shifts[:, 1].ravel())[0, 1]) < 0.15
    assert not maps()[..., 1].any()


def test_with_a_seed_every_choice_of_classes_meets_the_same_shifts():
    np.testing.assert_array_equal(maps(seed=0, classes=["C"])[..., 0], maps(seed=0)[..., 2])
    assert not np.array_equal(maps(seed=0), maps(frame_number=2, seed=0))
    with pytest.raises(InputError, match="unknown layer 'd'"):
        maps(classes=["d"])


def test_masks_are_not_shifted_unless_that_is_asked_for():
    masks = np.eye(200, dtype=np.uint16)
    np.testing.assert_array_equal(MapMaker(MapOptions(method="binary"), ["a"])(masks, 1)[..., 0], 255 * masks)


def test_random_faults_spoil_their_share_of_the_training_frames_only():
    np.random.seed(0)
    assert np.mean([not maps(random_faults={"empty": 0.25}).any() for _ in range(200)]) == pytest.approx(0.25, abs=0.08)
    with pytest.raises(InputError, match="is for training"):
        maps(random_faults={"empty": 0.25}, seed=0)


@pytest.mark.parametrize(
    "transform",
    [
        dict(type="Resize", scale=(151, 77)),
        dict(type="RandomFlip", prob=1.0),
        dict(type="Pad", size=(100, 100), pad_val=114),
        dict(type="Rotate", prob=1.0, level=8),
    ],
)
def test_masks_follow_the_image_and_are_never_blended(transform):
    init_default_scope("mmdet")
    masks = np.zeros((60, 80, 1), np.uint16)
    masks[5:30, 10:40], masks[30:50, 10:70] = 1 << 14, 1 << 3
    start = {
        "images": {"rgb": np.dstack([masks == 8] * 3).astype(np.uint8) * 255, "masks": masks},
        "img_shape": (60, 80),
    }
    moved = Registered([transform])(start)["images"]
    assert np.unique(moved["masks"]).tolist() == [0, 1 << 3, 1 << 14]
    assert ((moved["masks"] == 8) != (moved["rgb"][..., :1] > 150)).mean() < 0.015


@pytest.fixture
def tiles(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_HEADS_DATA", str(tmp_path))
    write_dota(tmp_path / "source", frames=2)
    return prepare(load_card("dota", tiling=Tiling(128)), tmp_path / "source", tmp_path / "isaid1500")


def dataset_of(loader):
    init_default_scope("mmdet")
    return DATASETS.build(loader.dataset)


@pytest.mark.parametrize("split", ["train", "val"])
def test_the_steps_that_run_are_those_of_the_config_even_with_a_fault(tiles, split):
    cfg = config("isaid1500/early_distance_r18")
    listed = [step.type for step in cfg[f"{split}_dataloader"].dataset.pipeline]
    for loader in (cfg[f"{split}_dataloader"], with_fault(cfg, split, "rgb", "dark")):
        assert [type(step).__name__ for step in dataset_of(loader).pipeline.transforms] == listed


@pytest.mark.parametrize(
    ("name", "maps", "message"),
    [
        ("rgb", dict(method="binary"), r"val pipeline needs dict\(type='ProbabilityMaps'\)"),
        ("early_binary", None, r"dataset\.maps is not set"),
        ("early_binary", dict(raduis=3), "unknown key 'raduis'"),
    ],
)
def test_maps_and_their_step_are_refused_without_each_other(tiles, name, maps, message):
    with pytest.raises(InputError, match=message):
        dataset_of(config(f"isaid1500/{name}_r18", val_dataloader__dataset__maps=maps).val_dataloader)


def test_fixed_shifts_and_faults_do_not_depend_on_image_ids(tiles):
    cfg = config("isaid1500/early_binary_r18", val_dataloader__dataset__maps__fault="other-image")
    cfg.val_dataloader.dataset.split = "train"  # which has several frames
    loader = with_fault(cfg, "val", "rgb", "noisy")
    before = dataset_of(loader)[1]["inputs"]
    coco = json.loads(tiles["train"].path.read_text())
    for rows, key in ((coco["images"], "id"), (coco["annotations"], "image_id")):
        for row in rows:
            row[key] = f"frame {row[key]}"
    tiles["train"].path.write_text(json.dumps(coco))
    assert before[3:].any()
    assert dataset_of(loader)[1]["inputs"].equal(before)


def test_ready_made_maps_pass_through_and_become_the_samples_masks():
    ready = np.zeros((8, 8, 15), np.uint8)
    ready[2:4, 3:7, 5] = 255
    results = {"images": {"rgb": np.zeros((8, 8, 3), np.uint8), "maps": ready}, "instances": []}
    for step in config("isaid1500/late_context_r18").test_dataloader.dataset.pipeline:
        results = TRANSFORMS.build(step)(results)
    np.testing.assert_array_equal(results["data_samples"].masks, ready > 0)


def test_a_rule_that_takes_masks_gets_them_beside_the_networks_input(tiles):
    cfg = config("isaid1500/late_context_r18", model__backbone__init_cfg=None, model__test_cfg__rpn__max_per_img=30)
    cfg.model.options = {"judge": False}  # or an untrained detector would keep its scores
    model = build(cfg).eval()
    data = model.data_preprocessor(batch(cfg, "val", 1))
    assert data["inputs"].shape[1] == 3
    [sample] = data["data_samples"]
    with torch.no_grad():
        with_masks = model(**data, mode="predict")[0].pred_instances.scores
        sample.masks[:] = False
        assert not with_masks.equal(model(**data, mode="predict")[0].pred_instances.scores)
        del sample.masks
        with pytest.raises(InputError, match="with_masks=True"):
            model(**data, mode="predict")


def test_graded_maps_are_not_taken_for_masks(tiles):
    cfg = config("isaid1500/late_context_r18", val_dataloader__dataset__maps__method="distance")
    with pytest.raises(InputError, match="not graded maps"):
        batch(cfg, "val", 1)


@pytest.mark.parametrize(
    ("name", "channels"), [("early_distance", 18), ("early_neighbourhood_indirect", 6), ("rgb", 3)]
)
def test_aerial_configs_train_and_score_whole_scenes(name, channels, tiles, tmp_path):
    cfg = config(f"isaid1500/{name}_r18")
    first, again = (batch(cfg, "val", 1)["inputs"][0] for _ in range(2))
    assert (len(first), first.element_size(), first.equal(again)) == (channels, 1, True)
    options = dict(model__backbone__init_cfg=None, test_evaluator__out=str(tmp_path / "detections.json"))
    run = runner(f"isaid1500/{name}_r18", tmp_path, **options, model__test_cfg__rpn__max_per_img=30)
    run.train()
    assert "AP50" in run.test()
    detections = read_detections(tmp_path / "detections.json")
    assert set(detections.image) == {"P1001"}
    assert detections.boxes.max() > 128
