_base_ = "../_base_/recipes/isaid1500_r18.py"

model = dict(streams=[["rgb"]])
