_base_ = "../_base_/recipes/kaist_r50.py"

model = dict(streams=[["rgb"], ["thermal"]])
