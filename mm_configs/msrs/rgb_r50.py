_base_ = "../_base_/msrs_r50.py"

model = dict(streams=[["rgb"]])
