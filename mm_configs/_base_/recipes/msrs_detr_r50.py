_base_ = "mmdet::detr/detr_r50_8xb2-150e_coco.py"
from fusion_heads.stock import to_fusion

# The stock pipeline tests at a height of 800, and these frames have 480 rows.
to_fusion(_base_, "msrs", streams=[["rgb"]], epochs=12, image_scale=0.6)
load_from = "hf://facebook/detr-resnet-50"
