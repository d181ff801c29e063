import itertools

import numpy as np
import pytest
import torch
from detectors import build, config
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from fusion_heads.errors import InputError
from fusion_heads.maps.shifts import shifted
from fusion_heads.models.masks.correlation import ShiftedMasks, box_heat
from fusion_heads.models.masks.encoder import MaskEncoder

SMALL = {"model.backbone.init_cfg": None, "model.backbone.base_channels": 8, "model.neck.in_channels": [16, 32, 64]}


def sample(boxes, labels, size=(64, 64)):
    instances = InstanceData(bboxes=torch.tensor(boxes).float().view(-1, 4), labels=torch.tensor(labels).long())
    shapes = {"img_shape": size, "pad_shape": size, "ori_shape": size, "scale_factor": (1.0, 1.0)}
    return DetDataSample(gt_instances=instances, ignored_instances=instances[:0], metainfo=shapes)


@pytest.mark.parametrize("size", [(9, 14), (2, 3)])
def test_the_fourier_transforms_equal_sums_over_every_shift(size):
    rng = np.random.default_rng(0)
    mask, heat, posterior = rng.random(size), rng.random(size), rng.dirichlet(np.ones(49)).reshape(7, 7)
    masks = ShiftedMasks(torch.tensor(mask)[None, None], reach=3)
    overlaps, mean = np.zeros((7, 7)), np.zeros(size)
    for dy, dx in itertools.product(range(-3, 4), repeat=2):
        undone = shifted(mask, -dx, -dy)
        overlaps[3 + dy, 3 + dx] = (undone * heat).sum()
        mean += posterior[3 + dy, 3 + dx] * undone
    np.testing.assert_allclose(masks.overlaps(torch.tensor(heat)[None, None])[0, 0], overlaps, atol=1e-12)
    np.testing.assert_allclose(masks.moved_back(torch.tensor(posterior)[None, None])[0, 0], mean, atol=1e-12)


def test_a_boxs_heat_lies_in_its_own_layer_and_peaks_at_its_centre():
    heat = box_heat(torch.tensor([[2.0, 1, 7, 4]]), torch.tensor([1]), (3, 6, 9))
    assert heat.nonzero().aminmax(dim=0)[0].tolist() == [1, 1, 2]
    assert heat.nonzero().aminmax(dim=0)[1].tolist() == [1, 3, 6]
    assert heat[1, 2, 4] == 1 > heat[1, 2, 3] > heat[1, 2, 2]


def test_boxes_alone_teach_the_encoder_to_find_a_masks_shift():
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    encoder = MaskEncoder([None, 0], fpn_channels=4, channels=8, reach=16)
    optimizer = torch.optim.Adam(encoder.parameters(), 0.03)
    found = []
    for _ in range(60):
        (x, y), (dx, dy) = rng.integers(4, 8, 2), rng.integers(-2, 3, 2)
        objects = torch.zeros(1, 1, 16, 16)
        objects[..., y : y + 4, x : x + 4] = 1
        level = torch.nn.functional.pixel_unshuffle(objects, 2)
        mask = objects.roll((dy, dx), (2, 3)).repeat_interleave(4, 2).repeat_interleave(4, 3)
        _, alignment = encoder([level], torch.cat([torch.rand_like(mask), mask], dim=1))
        found.append(divmod(int(alignment.log_posterior.argmax()), 9) == (4 + dy, 4 + dx))
        optimizer.zero_grad()
        sum(encoder.loss(alignment, [sample([4 * x, 4 * y, 4 * x + 16, 4 * y + 16], [0])]).values()).backward()
        optimizer.step()
    assert not all(found[:5])
    assert all(found[-15:])


@pytest.mark.parametrize("base", ["isaid1500/rgb_r18", "msrs/rgb_retina_r18"])
@pytest.mark.parametrize("layer", ["roads", "a class"])
def test_any_detector_starts_by_ignoring_the_masks_and_then_learns_from_them(base, layer):
    cfg = config(base, **SMALL)
    name = cfg.model.classes[1] if layer == "a class" else layer
    cfg.model.update(type="MaskFusion", streams=[["rgb"], ["maps"]], mask_layers=[name], precision="fp32")
    cfg.model.sensors.maps = {"mean": [0], "std": [255]}
    model = build(cfg)
    inputs = torch.rand(2, 4, 64, 64)
    inputs[1, :3] = inputs[0, :3]
    assert all(torch.allclose(level[0], level[1], atol=1e-5) for level in model.extract_feat(inputs))

    losses = model.loss(inputs, [sample([8, 8, 40, 36], [1]), sample([], [])])
    assert ("loss_shift" in losses) == (layer == "a class")
    model.parse_losses(losses)[0].backward()
    assert all(weight.grad is not None for weight in model.mask_encoder.parameters())
    torch.optim.SGD(model.mask_encoder.parameters(), 1).step()
    assert not any(torch.allclose(level[0], level[1], atol=1e-5) for level in model.extract_feat(inputs))


def test_maps_at_another_scale_are_refused():
    with pytest.raises(InputError, match="std of 255"):
        build(config("isaid1500/encoder_binary_r18", **SMALL, model__sensors__maps__std=[20] * 15))
