_base_ = "../_base_/recipes/m3fd_rtmdet_l.py"

model = dict(streams=[["rgb"], ["thermal"]], merge_stage=2, merge=dict(type="SumMerge"))
