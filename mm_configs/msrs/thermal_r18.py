_base_ = "../_base_/recipes/msrs_r18.py"

model = dict(streams=[["thermal"]])
