_base_ = "../_base_/llvip_r50.py"

model = dict(streams=[["thermal"]])
