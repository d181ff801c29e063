"""Small size on whole tiles. Half of the objects are 16 pixels or less, so nothing is downscaled."""

_base_ = ["r18.py", "aerial.py"]

model = dict(
    classes=_base_.classes,
    sensors=_base_.sensors,
    new_channels="zero",
    rpn_head=dict(anchor_generator=dict(scales=[1.75, 3], ratios=[0.5, 1, 2])),
    train_cfg=dict(rpn_proposal=dict(nms_pre=600, max_per_img=500), rcnn=dict(sampler=dict(num=192))),
    test_cfg=dict(rpn=dict(nms_pre=1000, max_per_img=600), rcnn=dict(max_per_img=300)),
)

train_dataloader = dict(dataset=dict(name="isaid1500", pipeline=_base_.train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(name="isaid1500", pipeline=_base_.test_pipeline))
val_evaluator = test_evaluator = dict(metric="voc")

train_cfg = dict(max_epochs=6, val_interval=6)
