"""The paper size from COCO weights. It holds the runtime too, as `load_from` is set there."""

_base_ = ["faster_rcnn_r50.py", "../runtime.py"]

load_from = (
    "https://download.openmmlab.com/mmdetection/v2.0/faster_rcnn/faster_rcnn_r50_fpn_1x_coco/"
    "faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth"
)
# The stock floor of 0.3 leaves a box under 17.5 pixels a side without any positive anchor.
model = dict(train_cfg=dict(rpn=dict(assigner=dict(min_pos_iou=1e-4))))
