_base_ = "mmdet::rtmdet/rtmdet_l_8xb32-300e_coco.py"
from fusion_heads.stock import to_fusion

to_fusion(_base_, "m3fd", streams=[["rgb"]], epochs=30)
load_from = (
    "https://download.openmmlab.com/mmdetection/v3.0/rtmdet/rtmdet_l_8xb32-300e_coco/"
    "rtmdet_l_8xb32-300e_coco_20220719_112030-5a0be7c4.pth"
)

# The stock rate is for a batch of 256.
train_dataloader = dict(batch_size=16)
optim_wrapper = dict(optimizer=dict(lr=2.5e-4))
_base_.param_scheduler[1].eta_min = 0.05 * 2.5e-4
