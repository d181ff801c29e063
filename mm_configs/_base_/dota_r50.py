"""The recipe of El Hafyani et al.: 50 epochs from COCO weights. `prepare` has resized or tiled the scenes."""

_base_ = ["r50.py", "aerial.py"]

load_from = (
    "https://download.openmmlab.com/mmdetection/v2.0/faster_rcnn/faster_rcnn_r50_fpn_1x_coco/"
    "faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth"
)
model = dict(
    classes=_base_.classes,
    sensors=_base_.sensors,
    new_channels="zero",
    test_cfg=dict(rpn=dict(nms_pre=2000, max_per_img=2000), rcnn=dict(max_per_img=2000)),
)

train_dataloader = dict(dataset=dict(name="dota", pipeline=_base_.train_pipeline))
val_dataloader = test_dataloader = dict(dataset=dict(name="dota", pipeline=_base_.test_pipeline))
val_evaluator = test_evaluator = dict(metric="voc07")

train_cfg = dict(max_epochs=50, val_interval=5)
optim_wrapper = dict(optimizer=dict(lr=0.001, weight_decay=5e-4))
param_scheduler = []
