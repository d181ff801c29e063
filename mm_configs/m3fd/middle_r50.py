_base_ = "../_base_/recipes/m3fd_r50.py"

model = dict(streams=[["rgb"], ["thermal"]])
