"""ProbEn's own recipe. docs/training.md says what still differs."""

_base_ = ["../models/faster_rcnn_r50_coco.py", "../datasets/kaist.py", "../schedules/sgd_30k.py"]

model = dict(classes=_base_.pop("classes"), sensors=_base_.pop("sensors"))
train_dataloader = dict(
    batch_size=2, sampler=dict(type="InfiniteSampler"), dataset=dict(filter_cfg=dict(filter_empty_gt=True))
)
_base_.train_dataloader.dataset.pipeline[2].transforms[0] = dict(
    type="RandomResize", scale=[(1333, 640), (1333, 800)], keep_ratio=True
)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=5000))
