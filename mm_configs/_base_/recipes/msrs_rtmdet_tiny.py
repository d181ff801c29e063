_base_ = "mmdet::rtmdet/rtmdet_tiny_8xb32-300e_coco.py"
from fusion_heads.stock import to_fusion

to_fusion(_base_, "msrs", streams=[["rgb"]], epochs=30)
load_from = (
    "https://download.openmmlab.com/mmdetection/v3.0/rtmdet/rtmdet_tiny_8xb32-300e_coco/"
    "rtmdet_tiny_8xb32-300e_coco_20220902_112414-78e30dcc.pth"
)

# The stock rate is for a batch of 256, and its warm-up would outlast a run on 230 frames.
train_dataloader = dict(batch_size=8)
optim_wrapper = dict(optimizer=dict(lr=2.5e-4))
auto_scale_lr = dict(base_batch_size=8)
_base_.param_scheduler[0].end = 100
_base_.param_scheduler[1].eta_min = 0.05 * 2.5e-4
