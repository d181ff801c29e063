_base_ = "../_base_/recipes/flir_v1_r50.py"

model = dict(
    type="LateFusion",
    members=dict(
        thermal=dict(streams=[["thermal"]]),
        early=dict(streams=[["rgb", "thermal"]]),
        middle=dict(streams=[["rgb"], ["thermal"]]),
    ),
    rule="nms",
)
