_base_ = "../_base_/msrs_retina_r18.py"

model = dict(streams=[["rgb", "thermal"]])
