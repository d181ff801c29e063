_base_ = "../_base_/recipes/msrs_retina_r18.py"

model = dict(streams=[["thermal"]])
