"""ProbEn's own recipe, which has a ResNet-101 on FLIR. docs/training.md says what still differs."""

_base_ = "kaist_proben.py"

load_from = (
    "https://download.openmmlab.com/mmdetection/v2.0/faster_rcnn/faster_rcnn_r101_fpn_1x_coco/"
    "faster_rcnn_r101_fpn_1x_coco_20200130-f513f705.pth"
)
model = dict(
    classes=["person", "bicycle", "car"],
    backbone=dict(depth=101, init_cfg=dict(checkpoint="hf://timm/resnet101.tv_in1k")),
)
train_dataloader = dict(dataset=dict(name="flir-v1", filter_cfg=None))
val_dataloader = test_dataloader = dict(dataset=dict(name="flir-v1"))
val_evaluator = test_evaluator = dict(metric="coco")
