import numpy as np
import pytest
from detectors import batch, config, runner
from mmengine.registry import init_default_scope
from trees import write_dota

from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError
from fusion_heads.late import read_detections
from fusion_heads.models.datasets.transforms.geometry import Registered
from fusion_heads.models.datasets.transforms.maps import MapMaker


def maps(frame_number=1, **options):
    masks = np.zeros((200, 200, 1), np.uint16)
    masks[99:102, 99:102] = 0b101
    return MapMaker(["a", "b", "c"], None, "binary", **options)(masks[..., 0], frame_number)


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
    with pytest.raises(InputError, match="unknown class 'd'"):
        maps(classes=["d"])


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


@pytest.mark.parametrize(
    ("name", "channels"), [("early_distance", 18), ("early_neighbourhood_indirect", 6), ("rgb", 3)]
)
def test_aerial_configs_train_and_score_whole_scenes(name, channels, tmp_path, monkeypatch):
    monkeypatch.setenv("FUSION_HEADS_DATA", str(tmp_path))
    write_dota(tmp_path / "source", frames=2)
    prepare(load_card("dota", tiling=Tiling(128)), tmp_path / "source", tmp_path / "isaid1500")
    cfg = config(f"isaid1500/{name}_r18")
    first, again = (batch(cfg, "val", 1)["inputs"][0] for _ in range(2))
    assert (len(first), first.element_size(), first.equal(again)) == (channels, 1, True)
    options = dict(model__backbone__init_cfg=None, test_evaluator__out=str(tmp_path / "found.json"))
    run = runner(f"isaid1500/{name}_r18", tmp_path, **options, model__test_cfg__rpn__max_per_img=30)
    run.train()
    assert "AP50" in run.test()
    found = read_detections(tmp_path / "found.json")
    assert set(found.image) == {"P1001"}
    assert found.boxes.max() > 128
