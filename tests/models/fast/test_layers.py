"""Each fast layer against the library's, on seeded random input."""

import pytest
import torch
import torch.nn.functional as F
import torchvision
from detectors import DEVICES
from mmengine.structures import InstanceData

from fusion_heads.compat.assigner import IgnoreAwareAssigner
from fusion_heads.models.fast import nms, targets
from fusion_heads.models.fast.cpu.convolution import FastConv2d, as_product
from fusion_heads.models.fast.cpu.winograd import winograd
from fusion_heads.models.fast.pyramid import Pyramid
from fusion_heads.models.fast.resnet import conv_norm
from fusion_heads.models.fast.roi_align import roi_align

pytestmark = pytest.mark.usefixtures("exact_fp32")


def assert_same_function(ours, theirs, *inputs, tolerance=1e-4):
    """Values and gradients, relative to their largest."""
    results = []
    for function in (ours, theirs):
        output = function(*inputs)
        weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(output)
        results.append([output, *torch.autograd.grad(output, inputs, weights)])
    for got, expected in zip(*results, strict=True):
        torch.testing.assert_close(got, expected, rtol=0, atol=tolerance * expected.abs().max().item())


def random_boxes(*shape, extent, longest):
    corners = torch.rand(*shape, 2) * extent
    return torch.cat([corners, corners + torch.rand(*shape, 2) ** 2 * longest], dim=-1)


@pytest.mark.parametrize("size", [(1, 1), (4, 4), (7, 9), (8, 6), (13, 8), (45, 130), (64, 64)])
def test_convolutions(size):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((3, 5, *size), (7, 5, 3, 3), (7,))]
    assert_same_function(winograd, lambda *a: F.conv2d(*a, padding=1), *inputs)
    assert_same_function(lambda *a: winograd(*a, None), lambda *a: F.conv2d(*a, padding=1), *inputs[:2])
    assert_same_function(lambda *a: as_product(*a, (2, 1)), lambda *a: F.conv2d(*a, (2, 1), 1), *inputs)


@pytest.mark.parametrize("training", [False, True])
def test_folded_batch_norm_still_learns_and_is_not_folded_while_it_gathers_statistics(training):
    torch.manual_seed(0)
    conv, norm = torch.nn.Conv2d(3, 4, 3, bias=False), torch.nn.BatchNorm2d(4).train(training)
    for value in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        value.data.uniform_(0.5, 2)
    inputs = (torch.randn(2, 3, 9, 9, requires_grad=True), conv.weight, norm.weight, norm.bias)
    assert_same_function(lambda x, *_: conv_norm(conv, norm, x), lambda x, *_: norm(conv(x)), *inputs)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 3e-2), (torch.float16, 4e-3)])
@pytest.mark.parametrize(("ratio", "size"), [(0, (7, 7)), (2, (7, 7)), (1, (2, 5)), (3, (1, 1))])
def test_roi_align(ratio, size, dtype, tolerance, device):
    """With boxes that are empty, tiny, far outside and larger than the map."""
    torch.manual_seed(ratio)
    maps = [torch.randn(2, 6, *shape, device=device, requires_grad=True) for shape in ((21, 34), (5, 1))]
    special = torch.tensor([[3, 3, 3, 3], [0, 0, 0, 0], [4, 4, 4.01, 9], [-90, -90, -80, -80], [-9, -9, 70, 60]])
    boxes = torch.cat([random_boxes(200, extent=45, longest=40) - 8, special]).to(device)
    level, image = torch.randint(2, (2, len(boxes)), device=device)

    def reference(*levels):
        rois = torch.cat([image[:, None], boxes], dim=1)
        pooled = [torchvision.ops.roi_align(one, rois, size, 1, ratio, aligned=True) for one in levels]
        return torch.where(level.view(-1, 1, 1, 1) == 0, *pooled)

    def ours(*levels):
        return roi_align(Pyramid(levels, dtype), boxes, level, image, size, ratio).float()

    assert_same_function(ours, reference, *maps, tolerance=tolerance)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("method", [nms.by_library, nms.by_iteration])
def test_nms_equals_the_greedy_loop(method, device):
    torch.manual_seed(0)
    boxes, valid = random_boxes(5, 60, extent=30, longest=60), torch.rand(5, 60) < 0.9
    boxes[0] = torch.tensor([0.0, 0, 10, 10]) + 3 * torch.arange(60)[:, None] * torch.tensor([1, 0, 1, 0])  # a chain
    valid[0], valid[1] = True, False
    expected = torch.zeros_like(valid)
    for group, index in valid.nonzero().tolist():
        rivals = torchvision.ops.box_iou(boxes[group, index, None], boxes[group, expected[group]])
        expected[group, index] = not (rivals > 0.45).any()
    assert torch.equal(method(boxes.to(device), valid.to(device), 0.45).cpu(), expected)


@pytest.mark.parametrize("seed", range(6))
def test_assignment_equals_mmdetections_even_with_ties(seed, monkeypatch):
    torch.manual_seed(seed)
    monkeypatch.setattr(targets, "chunk_size", lambda size, device: 1 + seed)
    assigner = IgnoreAwareAssigner(0.6, 0.3, 0.1 * (seed % 3), ignore_iof_thr=0.5, match_low_quality=seed != 1)
    priors, boxes, regions = (random_boxes(3, n, extent=12, longest=14).round() for n in (300, 9, 2))
    usable, counts = torch.rand(3, 300) < 0.9, [9, 4, 0]
    labels = torch.zeros(3, 9, dtype=torch.long).masked_fill(torch.arange(9) >= torch.tensor(counts)[:, None], -1)
    assigned = targets.assign(assigner, priors, usable, targets.Truth(boxes * (labels[..., None] + 1), labels, regions))
    for image, count in enumerate(counts):
        truth = InstanceData(bboxes=boxes[image, :count], labels=labels[image, :count])
        candidates = InstanceData(priors=priors[image, usable[image]])
        expected = assigner.assign(candidates, truth, InstanceData(bboxes=regions[image])).gt_inds
        assert torch.equal(assigned[image, usable[image]], expected)
    assert (assigned[~usable] == targets.IGNORED).all()


def test_sampling_has_mmdetections_counts_and_is_uniform():
    torch.manual_seed(0)
    sampler = type("Sampler", (), dict(num=16, pos_fraction=0.25))
    kinds = [(10, 40, 4, 12), (2, 40, 2, 14), (10, 3, 4, 3), (0, 0, 0, 0)]  # positives and background: had, drawn
    for positives, background, *expected in kinds:
        assigned = torch.tensor([7] * positives + [0] * background + [-1] * 20).expand(4000, -1)
        drawn = targets.sample(sampler, assigned)
        times = torch.zeros(assigned.shape).scatter_add_(1, drawn.index, drawn.valid.float())
        assert times.max() <= 1
        assert (drawn.match == assigned.gather(1, drawn.index).clamp(min=0) * drawn.valid).all()
        for own, count in zip(times.split([positives, background, 20], dim=1), [*expected, 0], strict=True):
            assert (own.sum(dim=1) == count).all()
            assert ((own.mean(dim=0) - count / max(own.shape[1], 1)).abs() < 0.04).all()


@pytest.mark.parametrize("filled", [[], [0, 1, 2, 7], list(range(9))])
def test_a_stem_skips_empty_channels_without_changing_anything(filled):
    stem, inputs = FastConv2d(9, 4, 7, stride=2, padding=3, bias=False), torch.zeros(2, 9, 20, 24)
    inputs[1, filled] = torch.randn(len(filled), 20, 24)
    assert_same_function(lambda _: stem(inputs), lambda weight: F.conv2d(inputs, weight, None, 2, 3), stem.weight)
