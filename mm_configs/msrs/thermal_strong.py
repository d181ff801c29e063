_base_ = "../_base_/recipes/msrs_strong.py"

model = dict(streams=[["thermal"]])
