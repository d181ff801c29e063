_base_ = "../_base_/recipes/flir_v1_proben.py"

model = dict(streams=[["thermal"]])
