_base_ = "../_base_/demo.py"

model = dict(
    type="LateFusion",
    members=dict(rgb=dict(streams=[["rgb"]]), thermal=dict(streams=[["thermal"]])),
    rule="bayes",
)
