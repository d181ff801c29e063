_base_ = "../_base_/recipes/flir_aligned_rtmdet_l.py"

model = dict(streams=[["thermal"]])
