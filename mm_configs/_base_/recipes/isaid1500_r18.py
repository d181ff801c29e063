"""The small size, with anchors and caps for crowds of small objects."""

_base_ = ["../models/faster_rcnn_r18.py", "../datasets/isaid1500.py", "../schedules/adamw_12e.py", "../runtime.py"]

model = dict(
    classes=_base_.pop("classes"),
    sensors=_base_.pop("sensors"),
    new_channels="zero",
    rpn_head=dict(
        anchor_generator=dict(scales=[1.75, 3], ratios=[0.5, 1, 2]),
        loss_cls=dict(loss_weight=3.0),
        loss_bbox=dict(loss_weight=3.0),
    ),
    train_cfg=dict(rpn=dict(assigner=dict(pos_iou_thr=0.5, min_pos_iou=0.2)), rcnn=dict(sampler=dict(num=96))),
    test_cfg=dict(rpn=dict(nms_pre=1000, max_per_img=600), rcnn=dict(max_per_img=300)),
)

train_cfg = dict(max_epochs=14, val_interval=14)
# At the rates of adamw_12e.py, the last stage's features collapse to a few directions.
optim_wrapper = dict(
    paramwise_cfg=dict(custom_keys={"backbone": dict(lr_mult=0.08), "shared_fcs.0": dict(lr_mult=0.25)})
)
auto_scale_lr = dict(base_batch_size=4)

# The published results were trained with new layers at the backbone's rate, as a config without this key is.
_base_.model.pop("new_layer_rate")
