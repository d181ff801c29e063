_base_ = "../_base_/recipes/demo_tiny.py"

model = dict(
    type="LateFusion",
    members=dict(rgb=dict(streams=[["rgb"]]), thermal=dict(streams=[["thermal"]])),
    rule="bayes",
)
