"""Small size, for two CPU cores: ResNet-18 from stride 8, and narrow heads."""

_base_ = "faster_rcnn_r50.py"

model = dict(
    backbone=dict(depth=18, out_indices=(1, 2, 3), init_cfg=dict(checkpoint="hf://timm/resnet18.tv_in1k")),
    neck=dict(in_channels=[128, 256, 512], out_channels=96, num_outs=4, norm_cfg=dict(type="GN", num_groups=16)),
    rpn_head=dict(
        in_channels=96,
        feat_channels=96,
        anchor_generator=dict(scales=[3, 4.5], ratios=[0.5, 1.2, 2.6], strides=[8, 16, 32, 64]),
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=96, featmap_strides=[8, 16, 32], roi_layer=dict(sampling_ratio=2)),
        bbox_head=dict(in_channels=96, fc_out_channels=512, reg_class_agnostic=True, loss_cls=dict(loss_weight=2.0)),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=300, max_per_img=300), rcnn=dict(sampler=dict(num=128))),
    test_cfg=dict(rpn=dict(nms_pre=500, max_per_img=300)),
)
