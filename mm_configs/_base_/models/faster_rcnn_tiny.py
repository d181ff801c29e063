"""A detector small enough to learn the generated scenes from random weights in under a minute."""

_base_ = "faster_rcnn_r18.py"

model = dict(
    backbone=dict(
        base_channels=16,
        stem_channels=16,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(1, 2),
        frozen_stages=-1,
        norm_eval=False,
        init_cfg=None,
    ),
    neck=dict(in_channels=[32, 64], out_channels=32, num_outs=2, norm_cfg=dict(num_groups=8)),
    rpn_head=dict(in_channels=32, feat_channels=32, anchor_generator=dict(scales=[3], strides=[8, 16])),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=32, featmap_strides=[8]),
        bbox_head=dict(in_channels=32, fc_out_channels=128),
    ),
    train_cfg=dict(rpn_proposal=dict(nms_pre=100, max_per_img=50), rcnn=dict(sampler=dict(num=32))),
    test_cfg=dict(rpn=dict(nms_pre=100, max_per_img=50)),
)
