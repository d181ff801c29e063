"""The recipe of El Hafyani et al., from COCO weights."""

_base_ = ["../models/faster_rcnn_r50.py", "../datasets/dota.py", "../schedules/sgd_50e.py", "../runtime.py"]

load_from = (
    "https://download.openmmlab.com/mmdetection/v2.0/faster_rcnn/faster_rcnn_r50_fpn_1x_coco/"
    "faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth"
)
model = dict(
    classes=_base_.pop("classes"),
    sensors=_base_.pop("sensors"),
    new_channels="zero",
    # Every box gets its best anchor, as in the authors' model. At MMDetection's 0.3, none under 17.5 px does.
    train_cfg=dict(rpn=dict(assigner=dict(min_pos_iou=1e-4))),
    test_cfg=dict(rpn=dict(nms_pre=2000, max_per_img=2000), rcnn=dict(max_per_img=2000)),
)
