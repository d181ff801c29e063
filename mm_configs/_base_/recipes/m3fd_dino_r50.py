_base_ = "mmdet::dino/dino-4scale_r50_8xb2-12e_coco.py"
from fusion_heads.stock import to_fusion

to_fusion(_base_, "m3fd", streams=[["rgb"]])
load_from = (
    "https://download.openmmlab.com/mmdetection/v3.0/dino/dino-4scale_r50_8xb2-12e_coco/"
    "dino-4scale_r50_8xb2-12e_coco_20221202_182705-55b2bba2.pth"
)
