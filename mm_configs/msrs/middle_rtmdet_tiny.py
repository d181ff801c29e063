_base_ = "../_base_/recipes/msrs_rtmdet_tiny.py"

model = dict(streams=[["rgb"], ["thermal"]], merge_stage=2, merge=dict(type="SumMerge"))
