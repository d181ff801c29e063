"""The small size's neck and heads, on the ResNet-50 of a DETR that was trained on COCO."""

_base_ = "faster_rcnn_r18.py"

model = dict(
    backbone=dict(depth=50, init_cfg=dict(checkpoint="hf://facebook/detr-resnet-50")),
    neck=dict(in_channels=[512, 1024, 2048]),
)
