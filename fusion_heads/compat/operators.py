"""mmcv's NMS, RoIAlign and focal loss on torchvision's CPU and CUDA kernels, which lack bf16: hence the casts.

Deformable attention is mmcv's own version in plain torch, which it would otherwise use on a CPU alone.
"""

import torch
import torchvision
from torch import Tensor

_AVERAGE = 1


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    """Indices of the boxes kept, best first. An IoU over the threshold suppresses; `offset` is added to sizes."""
    boxes = _widened(boxes)
    if offset:
        boxes = boxes + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(boxes, scores.to(boxes.dtype), iou_threshold)


def roi_align_forward(
    features: Tensor,
    rois: Tensor,
    output: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    """Fill `output` [N, C, h, w] from `features` [B, C, H, W] and `rois` [N, 5]."""
    if pool_mode != _AVERAGE:
        raise NotImplementedError("RoIAlign with pool_mode='max' needs a compiled mmcv. Use pool_mode='avg'.")
    features = _widened(features)
    size = (aligned_height, aligned_width)
    output.copy_(
        torch.ops.torchvision.roi_align(
            features, rois.to(features.dtype), spatial_scale, *size, sampling_ratio, aligned
        )
    )


def roi_align_backward(
    grad_output: Tensor,
    rois: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    grad_input: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> None:
    """Fill `grad_input` [B, C, H, W] from `grad_output` [N, C, h, w]."""
    grad = _widened(grad_output)
    sizes = (aligned_height, aligned_width, *grad_input.shape)
    # torchvision's public roi_align reaches this kernel only through autograd, which mmcv has already left.
    grad_input.copy_(
        torch.ops.torchvision._roi_align_backward(
            grad, rois.to(grad.dtype), spatial_scale, *sizes, sampling_ratio, aligned
        )
    )


def sigmoid_focal_loss_forward(
    logits: Tensor, labels: Tensor, class_weights: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    """Fill `output` [N, K] from `logits` [N, K] and `labels` [N], K for background. Only CUDA runs come here."""
    output.copy_(_focal_loss(logits, labels, class_weights, gamma, alpha))


def sigmoid_focal_loss_backward(
    logits: Tensor, labels: Tensor, class_weights: Tensor, grad: Tensor, gamma: float, alpha: float
) -> None:
    """Fill `grad` with each loss's derivative by its logit."""
    with torch.enable_grad():
        leaf = logits.detach().requires_grad_()
        grad.copy_(torch.autograd.grad(_focal_loss(leaf, labels, class_weights, gamma, alpha).sum(), leaf)[0])


def ms_deform_attn_forward(
    value: Tensor, shapes: Tensor, level_starts: Tensor, locations: Tensor, weights: Tensor, im2col_step: int
) -> Tensor:
    # mmcv.ops imports this module, so it cannot be imported at the top.
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch

    return multi_scale_deformable_attn_pytorch(value, shapes.tolist(), locations, weights)


def ms_deform_attn_backward(
    value: Tensor,
    shapes: Tensor,
    level_starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    grad_output: Tensor,
    grad_value: Tensor,
    grad_locations: Tensor,
    grad_weights: Tensor,
    im2col_step: int,
) -> None:
    """Fill the last three tensors with the gradients of `value`, `locations` and `weights`."""
    with torch.enable_grad():
        value, locations, weights = (tensor.detach().requires_grad_() for tensor in (value, locations, weights))
        output = ms_deform_attn_forward(value, shapes, level_starts, locations, weights, im2col_step)
        gradients = torch.autograd.grad(output, (value, locations, weights), grad_output)
    for target, gradient in zip((grad_value, grad_locations, grad_weights), gradients, strict=True):
        target.copy_(gradient)


def _focal_loss(logits: Tensor, labels: Tensor, class_weights: Tensor, gamma: float, alpha: float) -> Tensor:
    if class_weights.numel():
        raise NotImplementedError("The focal loss with class weights needs a compiled mmcv.")
    logits = _widened(logits)
    targets = labels[:, None] == torch.arange(logits.shape[1], device=logits.device)
    return torchvision.ops.sigmoid_focal_loss(logits, targets.to(logits.dtype), alpha, gamma)


def _widened(tensor: Tensor) -> Tensor:
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))
