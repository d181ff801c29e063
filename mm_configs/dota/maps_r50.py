_base_ = "early_distance_r50.py"

model = dict(streams=[["maps"]])
