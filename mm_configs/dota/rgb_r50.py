_base_ = "../_base_/dota_r50.py"

model = dict(streams=[["rgb"]])
