_base_ = "early_distance_r50.py"

model = dict(
    type="LateFusion",
    members=dict(rgb=dict(streams=[["rgb"]]), maps=dict(streams=[["maps"]])),
    rule="nms",
)
