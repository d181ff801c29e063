import math

import pytest
import torch
from detectors import DEVICES
from mmcv import _ext
from mmcv.ops import RoIPool, nms, roi_align, sigmoid_focal_loss
from mmcv.ops.multi_scale_deform_attn import MultiScaleDeformableAttnFunction, multi_scale_deformable_attn_pytorch
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss
from tables import iou

from fusion_heads.compat import mmcv_ext


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("offset", [0, 1])
@pytest.mark.parametrize("count", [0, 1, 200])
def test_nms_equals_the_slow_version(count, offset, device):
    torch.manual_seed(count)
    corner = 30 * torch.rand(count, 2)
    boxes, scores = torch.cat([corner, corner + 4 + 10 * torch.rand(count, 2)], dim=1), torch.rand(count)
    grown, expected = (boxes + torch.tensor([0, 0, offset, offset])).tolist(), []
    for index in scores.argsort(descending=True).tolist():
        if all(iou(grown[index], grown[kept]) <= 0.4 for kept in expected):
            expected.append(index)
    assert nms(boxes.to(device), scores.to(device), 0.4, offset)[1].tolist() == expected


def bilinear(image, y, x):
    _, height, width = image.shape
    if not (-1 <= y <= height and -1 <= x <= width):
        return image[:, 0, 0] * 0
    y, x = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
    rows = (1 - (torch.arange(float(height)) - y).abs()).clamp(min=0)
    columns = (1 - (torch.arange(float(width)) - x).abs()).clamp(min=0)
    return rows @ image @ columns


def slow_roi_align(features, rois, size, scale, ratio, aligned):
    bins = []
    for image, *box in rois.tolist():
        x1, y1, x2, y2 = (value * scale - 0.5 * aligned for value in box)
        w, h = ((side if aligned else max(side, 1)) / size for side in (x2 - x1, y2 - y1))
        nx, ny = (ratio or math.ceil(side) for side in (w, h))
        for row in range(size):
            for column in range(size):
                ys = [y1 + h * (row + (i + 0.5) / ny) for i in range(ny)]
                xs = [x1 + w * (column + (i + 0.5) / nx) for i in range(nx)]
                bins.append(sum(bilinear(features[int(image)], y, x) for y in ys for x in xs) / (nx * ny))
    return torch.stack(bins).view(len(rois), size, size, -1).permute(0, 3, 1, 2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align_equals_the_slow_version_in_values_and_gradients(ratio, aligned, device):
    torch.manual_seed(0)
    features, upstream = torch.randn(2, 3, 9, 11, requires_grad=True), torch.randn(4, 3, 3, 3)
    rois = torch.tensor([[0, 1.3, 2.2, 15.1, 12.7], [1, -6.1, -3.2, 9, 8], [1, 14, 9, 30.3, 25], [0, 5, 5, 5.4, 5.3]])
    expected = slow_roi_align(features, rois, 3, 0.5, ratio, aligned)
    ours = roi_align(features.to(device), rois.to(device), 3, 0.5, ratio, "avg", aligned).cpu()
    torch.testing.assert_close(ours, expected, atol=1e-5, rtol=1e-5)
    gradients = [torch.autograd.grad(output, features, upstream) for output in (ours, expected)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-5)


@pytest.mark.skipif(not _ext.__file__.endswith(".py"), reason="mmcv is compiled")
def test_half_precision_works_and_other_operators_fail_by_name():
    features, rois = torch.ones(1, 2, 8, 8, dtype=torch.bfloat16, requires_grad=True), torch.tensor([[0.0, 1, 1, 5, 5]])
    roi_align(features, rois, 2).sum().backward()
    assert features.grad.sum() == 8
    with pytest.raises(NotImplementedError, match="'roi_pool_forward' needs a compiled mmcv"):
        RoIPool(2)(features, rois)


@pytest.mark.skipif(not _ext.__file__.endswith(".py"), reason="mmcv is compiled")
@pytest.mark.parametrize("device", DEVICES)
def test_the_focal_loss_that_cuda_runs_call_equals_the_one_that_cpu_runs_call(device):
    torch.manual_seed(0)
    logits, labels = torch.randn(50, 3, device=device, requires_grad=True), torch.randint(4, (50,), device=device)
    ours = sigmoid_focal_loss(logits, labels, 1.5, 0.3, None, "none")
    wanted = py_sigmoid_focal_loss(logits, torch.eye(4, device=device)[labels, :3], None, 1.5, 0.3, "none")
    torch.testing.assert_close(ours, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(loss.square().sum(), logits) for loss in (ours, wanted)))


@pytest.mark.parametrize("device", DEVICES)
def test_the_deformable_attention_that_a_gpu_would_run_equals_mmcvs_plain_version(device, monkeypatch):
    monkeypatch.setattr("mmcv.ops.multi_scale_deform_attn.ext_module", mmcv_ext)
    torch.manual_seed(0)
    shapes, starts = torch.tensor([[3, 4], [2, 2]], device=device), torch.tensor([0, 12], device=device)
    sizes = ((2, 16, 2, 3), (2, 5, 2, 2, 3, 2), (2, 5, 2, 2, 3))
    value, locations, weights = leaves = [torch.rand(size, device=device, requires_grad=True) for size in sizes]
    ours = MultiScaleDeformableAttnFunction.apply(value, shapes, starts, locations, weights, 64)
    plain = multi_scale_deformable_attn_pytorch(value, shapes, locations, weights)
    direction = torch.randn_like(plain)
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(output, leaves, direction) for output in (ours, plain)))
