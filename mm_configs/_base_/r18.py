"""Small size, for two CPU cores: ResNet-18 from stride 8, narrow heads, and crops around objects."""

_base_ = "r50.py"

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

train_dataloader = dict(
    batch_size=2,
    # A short schedule hardly meets a rare class unless frames are drawn class by class.
    sampler=dict(_delete_=True, type="ClassAwareSampler"),
    dataset=dict(
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="LoadAnnotations"),
            dict(
                type="Registered",
                transforms=[
                    dict(type="RandomResize", scale=(640, 512), ratio_range=(0.7, 1.15), keep_ratio=True),
                    dict(type="ObjectCrop", size=(384, 256)),
                    dict(type="RandomFlip", prob=0.5),
                ],
            ),
            dict(type="PackModalities"),
        ]
    ),
)
val_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="Registered", transforms=[dict(type="Resize", scale=(640, 512), keep_ratio=True)]),
            dict(type="LoadAnnotations"),
            dict(type="PackModalities"),
        ]
    ),
)
test_dataloader = val_dataloader

train_cfg = dict(max_epochs=12, val_interval=12)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type="AdamW", lr=6e-4, weight_decay=0.05),
    paramwise_cfg=dict(custom_keys={"backbone": dict(lr_mult=1 / 6)}, norm_decay_mult=0, bias_decay_mult=0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, by_epoch=False, end=100),
    # With no end, the cosine spans however many epochs train_cfg asks for.
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
auto_scale_lr = dict(base_batch_size=2)
