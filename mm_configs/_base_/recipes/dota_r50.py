"""The recipe of El Hafyani et al., from COCO weights."""

_base_ = ["../models/faster_rcnn_r50_coco.py", "../datasets/dota.py", "../schedules/sgd_50e.py"]

model = dict(
    classes=_base_.pop("classes"),
    sensors=_base_.pop("sensors"),
    new_channels="zero",
    test_cfg=dict(rpn=dict(nms_pre=2000, max_per_img=2000), rcnn=dict(max_per_img=2000)),
)
