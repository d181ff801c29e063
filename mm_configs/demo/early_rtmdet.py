"""Stock RTMDet, made narrow enough to learn the generated scenes from random weights."""

_base_ = "mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py"
from fusion_heads.stock import to_fusion

to_fusion(_base_, "demo", streams=[["rgb", "thermal"]], epochs=12, image_scale=0.2)
model = dict(
    backbone=dict(widen_factor=0.25, init_cfg=None),
    neck=dict(in_channels=[64, 128, 256], out_channels=48),
    bbox_head=dict(in_channels=48, feat_channels=48),
)
train_dataloader = dict(batch_size=4)
optim_wrapper = dict(optimizer=dict(lr=1.5e-3))
_base_.param_scheduler[0].end = 30
