"""A detector small enough to learn the generated scenes from random weights in under a minute."""

_base_ = "r18.py"

model = dict(
    classes=["diamond", "triangle", "block"],
    sensors=dict(rgb=dict(mean=[60, 60, 60], std=[45, 45, 45], bgr_to_rgb=True), thermal=dict(mean=[70], std=[45])),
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

pipeline = [dict(type="LoadModalities"), dict(type="LoadAnnotations"), dict(type="PackModalities")]
train_dataloader = val_dataloader = test_dataloader = dict(batch_size=4, dataset=dict(name="demo", pipeline=pipeline))
train_cfg = dict(max_epochs=4, val_interval=4)
optim_wrapper = dict(optimizer=dict(lr=2e-3), paramwise_cfg=None)
del pipeline
