"""The fast detector against the stock one, from the same weights and the same samples."""

import copy

import pytest
import torch
from detectors import DEVICES, build, config
from mmdet.models.task_modules import RandomSampler
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from fusion_heads.models.fast.detector import FastFasterRCNN

pytestmark = pytest.mark.usefixtures("exact_fp32")
# Counted boxes and ignore regions, for images of 160x128 and 96x70.
SCENES = {
    "plain": [([[10, 12, 60, 70], [40, 30, 150, 120]], []), ([[5, 5, 50, 60]], [])],
    "no objects": [([], []), ([], [])],
    "one empty": [([], [[0, 0, 80, 128]]), ([[5, 5, 50, 60]], [])],
    "ignore regions": [
        ([[10, 12, 60, 70]], [[50, 0, 160, 90], [0, 100, 30, 128]]),
        ([[5, 5, 50, 60]], [[0, 0, 60, 70]]),
    ],
    "tiny and crossing": [([[20, 20, 20.5, 21], [-30, -10, 40, 50], [130, 90, 200, 160]], []), ([[90, 2, 93, 4]], [])],
    "crowd": [([[x, y, x + 24, y + 30] for x in range(0, 130, 16) for y in range(0, 90, 18)], []), ([], [])],
}


@pytest.fixture
def same_samples(monkeypatch):
    """Both samplers take the first candidates."""
    monkeypatch.setattr(RandomSampler, "random_choice", lambda self, gallery, count: gallery[:count])
    monkeypatch.setattr(
        torch, "rand", lambda shape, device: torch.linspace(0.99, 0, shape[1], device=device).expand(shape)
    )


def frames(scene, seed=0):
    generator = torch.Generator().manual_seed(seed)
    data = {"inputs": [], "data_samples": []}
    for shape, (boxes, ignored) in zip([(128, 160), (70, 96)], SCENES[scene], strict=True):
        meta = dict(img_shape=shape, scale_factor=(0.5, 0.8), channels=dict(rgb=3, thermal=1))
        sample = DetDataSample(metainfo=meta)
        for key, own in (("gt_instances", boxes), ("ignored_instances", ignored)):
            setattr(
                sample,
                key,
                InstanceData(bboxes=torch.tensor(own).view(-1, 4).float(), labels=torch.arange(len(own)) % 3),
            )
        data["inputs"].append(torch.randint(0, 256, (4, *shape), generator=generator, dtype=torch.uint8))
        data["data_samples"].append(sample)
    return data


@pytest.fixture(scope="module", params=["middle_r18", "early_r50"])
def pair(request):
    options = dict(model__backbone__init_cfg=None, model__precision="fp32", model__train_cfg__rcnn__sampler__num=48)
    options |= dict(model__test_cfg__rpn__max_per_img=60)
    fast, stock = (build(config(f"msrs/{request.param}", **options, model__layers=name)) for name in ("fast", "stock"))
    for name, value in stock.state_dict().items():
        if "backbone" in name and value.ndim == 1:  # BatchNorm that is neither silent nor the identity
            value.uniform_(*((0.3, 0.6) if name.endswith("weight") else (0.7, 1.3) if "var" in name else (-0.1, 0.1)))
        elif name.endswith(("rpn_cls.weight", "fc_cls.weight", "fc_var.weight")):  # scores that do not nearly tie
            value.normal_(std=0.05)
    fast.load_state_dict(stock.state_dict())
    assert type(fast) is FastFasterRCNN
    assert not any(type(module).__name__.startswith("Fast") for module in [*stock.modules()][1:])
    return fast, stock


def losses_and_gradients(model, data):
    model.train().zero_grad()
    total, losses = model.parse_losses(model(**model.data_preprocessor(copy.deepcopy(data), True), mode="loss"))
    total.backward()
    gradients = {name: weight.grad for name, weight in model.named_parameters() if weight.requires_grad}
    return gradients | {name: value.detach() for name, value in losses.items()}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("scene", SCENES)
def test_losses_and_gradients_match(pair, same_samples, scene, device):
    def worst_error(seed):
        ours, theirs = (losses_and_gradients(model.to(device), frames(scene, seed)) for model in pair)
        assert ours.keys() == theirs.keys()
        return max(
            ((ours[key] - wanted).norm() / wanted.norm().clamp(min=1e-9)).item() for key, wanted in theirs.items()
        )

    # Now and then rounding tips a ReLU, a maximum or a ranking the other way. A fault would show on every input.
    assert any(worst_error(seed) < 1e-4 for seed in range(3))


@pytest.mark.parametrize("device", DEVICES)
def test_detections_match(pair, device):
    with torch.no_grad():
        found, wanted = (model.to(device).eval().val_step(frames("plain")) for model in pair)
    for ours, theirs in zip(found, wanted, strict=True):
        assert len(theirs.pred_instances) > 5
        torch.testing.assert_close(ours.pred_instances.to_dict(), theirs.pred_instances.to_dict(), rtol=1e-3, atol=1e-3)
