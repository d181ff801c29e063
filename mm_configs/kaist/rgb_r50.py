_base_ = "../_base_/kaist_r50.py"

model = dict(streams=[["rgb"]])
