import numpy as np
import pytest
import torch
from detectors import CONFIGS, config
from mmdet.structures.bbox import HorizontalBoxes
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope

from fusion_heads.models.datasets.transforms.geometry import ObjectCrop
from fusion_heads.models.datasets.transforms.loading import PackModalities

BOX = [100, 60, 160, 150]
LAYOUTS = {1: [1], 3: [3], 4: [3, 1], 6: [3, 3], 18: [3, 15]}


def shipped_transforms():
    found = {}
    for base in sorted((CONFIGS / "_base_").glob("r[0-9]*.py")):
        for split in ("train", "val"):
            for step in config(f"_base_/{base.stem}")[f"{split}_dataloader"].dataset.pipeline:
                if step.type == "Registered":
                    found[f"{base.stem}-{split}"] = step.transforms
    return found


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
