_base_ = "../_base_/recipes/llvip_r50.py"

model = dict(streams=[["rgb"], ["thermal"]])
