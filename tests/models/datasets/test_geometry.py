import numpy as np
import pytest
import torch
from detectors import CONFIGS, config
from mmdet.datasets.transforms import RandomFlip
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope

from fusion_heads.errors import InputError
from fusion_heads.models.datasets.transforms.geometry import GEOMETRIC, ObjectCrop, Registered
from fusion_heads.models.datasets.transforms.loading import PackModalities

BOX = [100, 60, 160, 150]
LAYOUTS = {1: [1], 3: [3], 4: [3, 1], 6: [3, 3], 18: [3, 15]}


def shipped_transforms():
    transforms = {}
    for base in sorted((CONFIGS / "_base_").glob("r[0-9]*.py")):
        for split in ("train", "val"):
            for step in config(f"_base_/{base.stem}")[f"{split}_dataloader"].dataset.pipeline:
                if step.type == "Registered":
                    transforms[f"{base.stem}-{split}"] = step.transforms
    return transforms


TRANSFORMS = shipped_transforms() | {
    "pad": [dict(type="Pad", size=(400, 300))],
    "bicubic": [dict(type="Resize", scale=(500, 300), interpolation="bicubic")],
    "area": [dict(type="Resize", scale=(230, 170), interpolation="area")],
    "translate": [dict(type="TranslateX", max_mag=0.1, img_border_value=0)],
    "crop": [dict(type="RandomCrop", crop_size=(200, 280))],
    "flip": [dict(type="RandomFlip", prob=1.0, direction=["vertical", "diagonal"])],
}


def frame(layout, dtype=np.uint8):
    """Every channel shows the box, each at a brightness of its own."""
    image = np.zeros((240, 320, sum(layout)), dtype)
    image[BOX[1] : BOX[3], BOX[0] : BOX[2]] = 60 + 10 * np.arange(sum(layout))
    parts = np.split(image, np.cumsum(layout)[:-1], axis=2)
    return {
        "images": {f"m{index}": part for index, part in enumerate(parts)},
        "img_shape": (240, 320),
        "gt_bboxes": HorizontalBoxes(torch.tensor([BOX], dtype=torch.float32)),
        "gt_bboxes_labels": np.array([0]),
        "gt_ignore_flags": np.array([False]),
    }


def apply(transforms, results):
    init_default_scope("mmdet")
    return Compose([dict(type="Registered", transforms=transforms), PackModalities()])(results)


@pytest.mark.parametrize("channels", LAYOUTS)
@pytest.mark.parametrize("name", TRANSFORMS)
def test_boxes_and_channels_stay_registered(name, channels):
    checked = 0
    for seed in range(4):
        np.random.seed(seed)
        packed = apply(TRANSFORMS[name], frame(LAYOUTS[channels]))
        sample = packed["data_samples"]
        assert packed["inputs"].shape == (channels, *sample.img_shape)
        for box in sample.gt_instances.bboxes.tensor:
            checked += 1
            for index, channel in enumerate(packed["inputs"].numpy()):
                ys, xs = np.nonzero(channel > (60 + 10 * index) / 2)
                np.testing.assert_allclose([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1], box, atol=1.01)
                assert np.median(channel[ys, xs]) == 60 + 10 * index
    assert checked


def test_every_channel_gets_the_same_warp_border():
    packed = apply([dict(type="TranslateX", min_mag=0.1, max_mag=0.1, img_border_value=7)], frame([3, 15]))
    assert (packed["inputs"][:, 0] == 7).sum(dim=1).tolist() == [32] * 18


def test_sixteen_bits_survive_beside_eight():
    results = frame([3])
    results["images"]["thermal"] = np.full((240, 320, 1), 40001, np.uint16)
    assert apply(TRANSFORMS["r18-train"], results)["inputs"][3].unique().tolist() == [40001]


def test_a_sliver_left_by_the_crop_is_ignored():
    results = frame([3]) | {"img": np.zeros((240, 320, 3))}
    cropped = ObjectCrop((20, 240), on_object=1)(results)
    assert cropped["gt_ignore_flags"].tolist() == [True]
    assert cropped["gt_bboxes"].tensor.tolist() == [[0, 60, 20, 150]]


ARGUMENTS = {
    "FixScaleResize": dict(scale=(200, 150)),
    "FixShapeResize": dict(width=400, height=260, keep_ratio=True),
    "ObjectCrop": dict(size=(200, 200)),
    "Pad": dict(size=(400, 300)),
    "RandomChoiceResize": dict(scales=[(200, 150), (400, 300)]),
    "RandomCrop": dict(crop_size=(200, 280)),
    "RandomFlip": dict(prob=0.5),
    "RandomResize": dict(scale=(320, 240), ratio_range=(0.5, 2)),
    "Resize": dict(scale=(200, 150)),
    "ResizeShortestEdge": dict(scale=100),
}


@pytest.mark.parametrize("name", [transform.__name__ for transform in GEOMETRIC])
def test_each_accepted_transform_moves_every_sensor_as_it_moves_one_picture(name):
    init_default_scope("mmdet")
    transforms = [dict(type=name, **ARGUMENTS.get(name, {}))]
    rng = np.random.default_rng(0)
    thermal = rng.integers(0, 2**16, (240, 320, 1), np.uint16)
    images = {"rgb": rng.integers(0, 256, (240, 320, 3), np.uint8), "thermal": thermal}
    for seed in range(3):
        np.random.seed(seed)
        moved = Registered(transforms, fill={"thermal": 0})(frame([3]) | {"images": images})
        for sensor, picture in (("rgb", images["rgb"]), ("thermal", thermal.repeat(3, axis=2))):
            np.random.seed(seed)
            alone = Compose(transforms)(frame([3]) | {"img": picture.copy()})
            image = moved["images"][sensor]
            expected = alone["img"][..., : image.shape[2]]
            if sensor == "thermal":  # it has a padding of its own
                assert image.any()
                expected = np.where(image == 0, 0, expected)
            np.testing.assert_array_equal(image, expected, strict=True)
            assert moved["gt_bboxes"].tensor.equal(alone["gt_bboxes"].tensor)


FLIP = dict(type="RandomFlip", prob=0.5)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (dict(type="PhotoMetricDistortion"), "PhotoMetricDistortion: it is not known to be geometric"),
        (dict(type="Normalize", mean=[0] * 3, std=[1] * 3), "Normalize"),
        (dict(type="Mosaic"), "Mosaic, which mixes"),
        (dict(type="CachedMosaic"), "CachedMosaic, which mixes"),
        (dict(type="CachedMixUp"), "CachedMixUp, which mixes"),
        (dict(type="RandomChoice", transforms=[[FLIP], [FLIP, dict(type="Solarize")]]), "Solarize"),
        (dict(type="RandomApply", transforms=[dict(type="RandomOrder", transforms=[dict(type="Invert")])]), "Invert"),
        (dict(type="AutoAugment"), "Equalize"),
        (dict(type="RandAugment"), "AutoContrast"),
    ],
)
def test_a_transform_that_is_not_geometric_is_refused_by_name_when_built(transform, message):
    init_default_scope("mmdet")
    with pytest.raises(InputError, match=f"Registered cannot apply {message}"):
        Registered([FLIP, transform])


def test_geometric_transforms_may_be_nested():
    choice = dict(type="RandomChoice", transforms=[[dict(type="RandomFlip", prob=1.0)]])
    packed = apply([dict(type="RandomApply", transforms=[choice], prob=1.0)], frame([3, 1]))
    assert packed["data_samples"].gt_instances.bboxes.tensor.tolist() == [[160, 60, 220, 150]]


class MyFlip(RandomFlip):
    pass


def test_a_users_own_transform_runs_once_it_is_named_as_geometric():
    with pytest.raises(InputError, match=r"add geometric=\['MyFlip'\]"):
        Registered([MyFlip(prob=1.0)])
    start = frame([3, 1])
    moved = Registered([MyFlip(prob=1.0)], geometric=["MyFlip"])(start)
    np.testing.assert_array_equal(moved["images"]["m1"], start["images"]["m1"][:, ::-1])


def test_a_users_transform_that_moves_the_sensors_apart_is_caught():
    own_rng = np.random.default_rng(0)

    def nudge(results):
        results["gt_bboxes"].translate_([own_rng.uniform(), 0])
        return results

    with pytest.raises(InputError, match="nudge moved the modalities in different ways"):
        Registered([nudge], geometric=["nudge"])(frame([3, 1]))
