_base_ = "../_base_/recipes/kaist_proben.py"

model = dict(streams=[["thermal"]])
