_base_ = "../_base_/recipes/flir_v1_r50.py"

model = dict(streams=[["thermal"]])
