_base_ = "../_base_/demo.py"

model = dict(streams=[["rgb"], ["thermal"]])
