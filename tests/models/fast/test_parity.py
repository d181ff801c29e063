"""The fast detector against the stock one, from the same weights and the same samples.

Both run in float64. In fp32, rounding now and then tips a ReLU, a maximum or a ranking the other way, on inputs that
differ from one CPU to the next, and a tolerance wide enough for that would hide a real fault.
"""

import copy
from functools import partialmethod
from unittest.mock import Mock

import pytest
import torch
from detectors import DEVICES, build, config
from mmcv import _ext
from mmdet.models.task_modules import AnchorGenerator, RandomSampler
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from fusion_heads.models.engine import precision
from fusion_heads.models.fast import resnet
from fusion_heads.models.fast.cpu import convolution
from fusion_heads.models.fast.detector import FastFasterRCNN

pytestmark = pytest.mark.skipif(not _ext.__file__.endswith(".py"), reason="a compiled mmcv's NMS takes only fp32")
TOLERANCE = 1e-13  # relative; the largest error seen is 1e-14, some fifty roundings of a float64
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


@pytest.fixture(scope="module", autouse=True)
def _in_float64():
    """Everything that names fp32 gets float64: `float()`, the anchors, and the epsilon that stock losses add."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.Tensor, "float", torch.Tensor.double)
        patch.setitem(precision.DTYPES, "fp32", torch.float64)
        patch.setattr(AnchorGenerator, "grid_priors", partialmethod(AnchorGenerator.grid_priors, dtype=torch.float64))
        patch.setattr(torch, "finfo", lambda dtype, finfo=torch.finfo: finfo(torch.float64))
        torch.set_default_dtype(torch.float64)
        yield
        torch.set_default_dtype(torch.float32)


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
@pytest.mark.parametrize(("seed", "scene"), list(enumerate(SCENES)))
def test_losses_and_gradients_match(pair, same_samples, seed, scene, device):
    ours, theirs = (losses_and_gradients(model.to(device), frames(scene, seed)) for model in pair)
    assert ours.keys() == theirs.keys()
    errors = {key: ((ours[key] - theirs[key]).norm() / theirs[key].norm().clamp(min=1e-9)).item() for key in theirs}
    assert {key: error for key, error in errors.items() if not error < TOLERANCE} == {}


@pytest.mark.parametrize("device", DEVICES)
def test_detections_match(pair, device):
    with torch.no_grad():
        fast, stock = (model.to(device).eval().val_step(frames("plain")) for model in pair)
    for ours, theirs in zip(fast, stock, strict=True):
        assert len(theirs.pred_instances) > 5
        for key, expected in theirs.pred_instances.items():
            tolerance = TOLERANCE * expected.abs().max().item()
            torch.testing.assert_close(ours.pred_instances[key], expected, rtol=0, atol=tolerance)


def test_the_comparison_covers_each_way_in_which_a_cpu_convolves(pair, monkeypatch):
    calls = {}
    for module, name in ((convolution, "winograd"), (convolution, "as_product"), (resnet, "convolve")):
        calls[name] = Mock(wraps=getattr(module, name))
        monkeypatch.setattr(module, name, calls[name])
    losses_and_gradients(pair[0].cpu(), frames("plain"))
    assert [name for name, function in calls.items() if not function.called] == []
