_base_ = "../_base_/recipes/msrs_rtmdet_tiny.py"

model = dict(streams=[["rgb", "thermal"]])
