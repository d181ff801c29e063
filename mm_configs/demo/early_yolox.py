"""Stock YOLOX, made narrow enough to learn the generated scenes from random weights."""

_base_ = "mmdet::yolox/yolox_s_8xb8-300e_coco.py"
from fusion_heads.stock import to_fusion

to_fusion(_base_, "demo", streams=[["rgb", "thermal"]], epochs=8, image_scale=0.2)
model = dict(
    backbone=dict(widen_factor=0.125, init_cfg=None),
    neck=dict(in_channels=[32, 64, 128], out_channels=32),
    bbox_head=dict(in_channels=32, feat_channels=32),
)
train_dataloader = dict(batch_size=4)
