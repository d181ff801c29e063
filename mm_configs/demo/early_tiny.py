_base_ = "../_base_/recipes/demo_tiny.py"

model = dict(streams=[["rgb", "thermal"]])
