_base_ = "../_base_/recipes/llvip_r50.py"

model = dict(
    type="LateFusion",
    members=dict(rgb=dict(streams=[["rgb"]]), thermal=dict(streams=[["thermal"]])),
    rule="nms",
)
