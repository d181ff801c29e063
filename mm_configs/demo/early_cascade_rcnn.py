"""Stock Cascade R-CNN, made narrow enough to learn the generated scenes from random weights."""

_base_ = "mmdet::cascade_rcnn/cascade-rcnn_r50_fpn_1x_coco.py"
from fusion_heads.stock import to_fusion

to_fusion(_base_, "demo", streams=[["rgb", "thermal"]], epochs=4, image_scale=0.12)
model = dict(
    backbone=dict(depth=18, base_channels=16, frozen_stages=-1, norm_eval=False, init_cfg=None),
    neck=dict(in_channels=[16, 32, 64, 128], out_channels=16),
    rpn_head=dict(in_channels=16, feat_channels=16),
    roi_head=dict(bbox_roi_extractor=dict(out_channels=16)),
    train_cfg=dict(rpn_proposal=dict(nms_pre=100, max_per_img=50)),
    test_cfg=dict(rpn=dict(nms_pre=100, max_per_img=50)),
)
for _head, _stage in zip(_base_.model.roi_head.bbox_head, _base_.model.train_cfg.rcnn, strict=True):
    _head.update(in_channels=16, fc_out_channels=128)
    _stage.sampler.num = 24
del _head, _stage
train_dataloader = dict(batch_size=4)
optim_wrapper = dict(optimizer=dict(_delete_=True, type="AdamW", lr=2e-3))
_base_.param_scheduler[0].end = 30
