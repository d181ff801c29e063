"""Every transform keeps each modality's pixels its own, and every box on its object."""

import copy

import numpy as np
import pytest
import torch
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.registry import init_default_scope

from fusion_heads.errors import InputError
from fusion_heads.models.datasets.transforms.geometry import GEOMETRIC, Registered
from fusion_heads.models.datasets.transforms.sensors import Colour, GainJitter, RandomMisregistration
from fusion_heads.stock.pipelines import COLOUR

LAYOUTS = {1: dict(thermal=1), 4: dict(rgb=3, thermal=1), 6: dict(rgb=3, thermal=3), 18: dict(rgb=3, bands=15)}
SIZE = (96, 64)
ARGUMENTS = {
    "Expand": dict(prob=1, ratio_range=(1, 2)),
    "FixScaleResize": dict(scale=(150, 120)),
    "FixShapeResize": dict(width=120, height=120, keep_ratio=True),
    "ObjectCrop": dict(size=(60, 50)),
    "Pad": dict(size=(120, 100), pad_val=114),
    "RandomChoiceResize": dict(scales=[(60, 50), (150, 120)]),
    "RandomCrop": dict(crop_size=(80, 50)),
    "RandomFlip": dict(prob=1.0, direction=["horizontal", "vertical"]),
    "RandomResize": dict(scale=SIZE, ratio_range=(0.7, 2)),
    "RandomShift": dict(prob=1, max_shift_px=9),
    "Resize": dict(scale=(150, 120)),
    "ResizeShortestEdge": dict(scale=100),
}
MIXING = ["Mosaic", "CachedMosaic", "MixUp", "CachedMixUp"]
STEPS = {
    name: dict(type="Registered", transforms=[dict(type=name, **ARGUMENTS.get(name, {}))])
    for name in (transform.__name__ for transform in GEOMETRIC)
}
STEPS |= {f"Registered{name}": dict(type=f"Registered{name}", img_scale=(100, 80)) for name in MIXING}
STEPS["RegisteredRandomAffine"] = dict(type="RegisteredRandomAffine", scaling_ratio_range=(0.7, 1.3))
TURNING = ("RandomAffine", "RegisteredRandomAffine", "Rotate", "ShearX", "ShearY")


@pytest.fixture(autouse=True)
def _scope():
    init_default_scope("mmdet")


def levels(channels, dtype):
    """Each channel's background, and how far above it an object lies. No two channels share a value."""
    if dtype == np.uint8:
        return 2 + 14 * np.arange(channels), 8
    return 20_000 + 2001 * np.arange(channels), 1000


def frame(rng, channels=4, dtype=np.uint8):
    background, contrast = levels(channels, dtype)
    left, top = rng.integers(25, 45), rng.integers(15, 25)
    box = [left, top, left + rng.integers(16, 26), top + rng.integers(16, 22)]
    image = np.full((*SIZE[::-1], channels), background, dtype)
    image[box[1] : box[3], box[0] : box[2]] += contrast
    parts = np.split(image, np.cumsum(list(LAYOUTS[channels].values()))[:-1], axis=2)
    return {
        "images": dict(zip(LAYOUTS[channels], parts, strict=True)),
        "img_shape": SIZE[::-1],
        "gt_bboxes": HorizontalBoxes(torch.tensor([box], dtype=torch.float32)),
        "gt_bboxes_labels": np.array([0]),
        "gt_ignore_flags": np.array([False]),
    }


def run(transform, frames):
    """The last frame's result, with the others as a `MultiImageMixDataset` or a cache would give them."""
    *earlier, last = copy.deepcopy(frames)
    if "Cached" in type(transform).__name__:
        for results in earlier:
            transform(results)
    elif hasattr(transform, "get_indexes"):
        last["mix_results"] = [earlier[index] for index in transform.get_indexes(earlier)]
    return transform(last)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", LAYOUTS)
@pytest.mark.parametrize("name", STEPS)
def test_each_modality_holds_its_own_pixels_and_each_box_is_on_its_object(name, channels, dtype):
    background, contrast = levels(channels, dtype)
    fill = {}
    if dtype == np.uint8:  # 16 bits are left to the default
        fill = {key: image[0, 0].tolist() for key, image in frame(np.random.default_rng(), channels)["images"].items()}
    boxes_checked = 0
    for seed in range(3):
        rng = np.random.default_rng(seed)
        np.random.seed(seed)
        frames = [frame(rng, channels, dtype) for _ in range(5 if "Mi" in name or "Mo" in name else 1)]
        results = run(TRANSFORMS.build(STEPS[name] | dict(fill=fill)), frames)
        assert {key: image.shape[2] for key, image in results["images"].items()} == LAYOUTS[channels]
        image = np.dstack(list(results["images"].values()))
        assert (image.dtype, image.shape[:2]) == (dtype, tuple(results["img_shape"]))

        above = (image.astype(int) - background) / contrast
        assert above.min() >= -0.002 and above.max() <= 1
        assert np.ptp(above, axis=2).max() <= 1 / 8  # all channels show one picture, but for rounding
        is_object = above.min(axis=2) > 0.3  # a blend shows an object at half its contrast
        in_a_box = np.zeros_like(is_object)
        for x1, y1, x2, y2 in results["gt_bboxes"].tensor.round().int().tolist():
            in_a_box[max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] = True
            if min(x2 - x1, y2 - y1) > 6:
                inside = is_object[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1]
                assert inside.mean() > (0.55 if name in TURNING else 0.999)
                boxes_checked += 1
        assert not (is_object & ~in_a_box).any()
    assert boxes_checked


@pytest.mark.parametrize("name", ["Mosaic", "MixUp"])
def test_one_colour_image_is_mixed_as_mmdetection_mixes_it(name):
    arguments = dict(img_scale=SIZE) | (dict(ratio_range=(1, 1)) if name == "MixUp" else {})
    ours, stock = (TRANSFORMS.build(dict(type=kind, **arguments)) for kind in (f"Registered{name}", name))
    for seed in range(6):
        rng = np.random.default_rng(seed)
        frames = [frame(rng) for _ in range(4 if name == "Mosaic" else 2)]
        for results in frames:
            results["img"] = rng.integers(0, 256, (*SIZE[::-1], 3), np.uint8)
            results["images"] = {"rgb": results["img"]}
        np.random.seed(seed)
        mixed = ours(frames[0] | {"mix_results": frames[1:]})
        np.random.seed(seed)
        if name == "MixUp":
            np.random.uniform()  # the stock one has no `prob` to draw for
        expected = stock(frames[0] | {"mix_results": frames[1:]})
        np.testing.assert_allclose(mixed["images"]["rgb"], expected["img"], atol=1 if name == "MixUp" else 0)
        assert mixed["gt_bboxes"].tensor.equal(expected["gt_bboxes"].tensor)


def test_mixed_masks_keep_whole_class_bits():
    frames = [frame(np.random.default_rng(seed), channels=1) for seed in range(2)]
    for results, bit in zip(frames, (4, 256), strict=True):
        results["images"]["masks"] = np.where(results["images"]["thermal"] > 5, bit, 0).astype(np.uint16)
    np.random.seed(0)
    mixed = run(TRANSFORMS.build(dict(type="RegisteredMixUp", img_scale=SIZE, ratio_range=(1.1, 1.2))), frames)
    assert np.unique(mixed["images"]["masks"]).tolist() == [0, 4, 256, 260]


def test_a_mosaic_with_no_other_frames_to_take_names_the_cached_form():
    with pytest.raises(InputError, match="Elsewhere, use RegisteredCachedMosaic"):
        TRANSFORMS.build(dict(type="RegisteredMosaic"))(frame(np.random.default_rng(0)))


def test_eight_bits_are_padded_as_the_transform_says_unless_they_have_a_fill():
    pad = Registered([dict(type="Pad", size=(120, 100), pad_val=114)], fill={"thermal": 23.1})
    images = pad(frame(np.random.default_rng(0)))["images"]
    assert (images["rgb"][-1, -1].tolist(), images["thermal"][-1, -1].tolist()) == ([114] * 3, [23])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [4, 6, 18])
@pytest.mark.parametrize("name", COLOUR)
def test_a_colour_transform_touches_colour_alone(name, channels, dtype):
    start = frame(np.random.default_rng(0), channels, dtype)
    start["images"]["rgb"] = (
        np.random.default_rng(0).integers(30, 200, (64, 96, 3)).astype(dtype) * dtype(0).itemsize ** 8
    )
    np.random.seed(0)
    results = [Colour([dict(type=name)])(copy.deepcopy(start)) for _ in range(4)]
    for result in results:
        assert result["gt_bboxes"].tensor.equal(start["gt_bboxes"].tensor)
        for key, image in start["images"].items():
            assert (result["images"][key].shape, result["images"][key].dtype) == (image.shape, image.dtype)
            assert key == "rgb" or np.array_equal(result["images"][key], image)
    assert any(not np.array_equal(result["images"]["rgb"], start["images"]["rgb"]) for result in results)


def test_sixteen_bit_colour_changes_as_its_eight_bit_copy_does():
    start = frame(np.random.default_rng(0))
    picture = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
    changed = []
    for image in (picture, picture.astype(np.uint16) * 16):  # twelve bits of the sixteen
        np.random.seed(0)
        changed.append(Colour([dict(type="Solarize")])(start | {"images": {"rgb": image}})["images"]["rgb"])
    np.testing.assert_array_equal(changed[1], changed[0].astype(np.uint16) * 16)


def test_colour_refuses_a_transform_that_would_move_one_sensor():
    with pytest.raises(InputError, match="Colour cannot apply RandomFlip"):
        Colour([dict(type="RandomApply", transforms=[dict(type="RandomFlip", prob=1.0)])])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", LAYOUTS)
def test_gain_jitter_changes_one_sensors_contrast_and_level_within_their_limits(channels, dtype):
    start = frame(np.random.default_rng(0), channels, dtype)
    name = list(start["images"])[-1]
    scale = 1 if dtype == np.uint8 else 200
    before = start["images"][name] = (
        np.random.default_rng(0).integers(80, 160, start["images"][name].shape, dtype) * scale
    )
    np.random.seed(0)
    gains, offsets = [], []
    for _ in range(20):
        images = GainJitter(name, gain=0.2, offset=0.3)(start)["images"]
        assert all(images[other] is start["images"][other] for other in images if other != name)
        assert images[name].dtype == dtype
        gains.append(images[name].std() / before.std())
        offsets.append((images[name].mean() - before.mean()) / before.std())
    assert 0.79 < min(gains) < 0.9 and 1.1 < max(gains) < 1.21
    assert -0.31 < min(offsets) < -0.15 and 0.15 < max(offsets) < 0.31


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [4, 6, 18])
def test_misregistration_moves_one_sensor_whole_and_leaves_the_boxes(channels, dtype):
    start = frame(np.random.default_rng(0), channels, dtype)
    name = list(start["images"])[-1]
    before = start["images"][name]
    np.random.seed(0)
    lengths = []
    for _ in range(10):
        results = RandomMisregistration(name, shift=0.1, prob=1)(start)
        assert results["images"]["rgb"] is start["images"]["rgb"] and results["gt_bboxes"] is start["gt_bboxes"]
        after = results["images"][name]
        shift = np.argwhere(after[..., 0] > after[0, 0, 0])[0] - np.argwhere(before[..., 0] > before[0, 0, 0])[0]
        np.testing.assert_array_equal(after, np.roll(before, shift, axis=(0, 1)), strict=True)
        lengths.append(np.hypot(*shift))
    assert 5 < max(lengths) < 9.6 + 0.71


def test_a_step_for_a_modality_that_is_not_there_is_refused():
    with pytest.raises(InputError, match="'lwir', but the frame has only rgb, thermal"):
        GainJitter("lwir")(frame(np.random.default_rng(0)))
