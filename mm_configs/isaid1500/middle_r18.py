_base_ = "early_distance_r18.py"

model = dict(streams=[["rgb"], ["maps"]])
