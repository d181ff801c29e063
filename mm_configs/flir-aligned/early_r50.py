_base_ = "../_base_/flir_aligned_r50.py"

model = dict(streams=[["rgb", "thermal"]])
