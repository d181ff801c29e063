_base_ = "../_base_/recipes/dota_r50.py"

model = dict(streams=[["rgb"]])
