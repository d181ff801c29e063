_base_ = "../_base_/recipes/msrs_strong.py"

model = dict(streams=[["rgb"], ["thermal"]], merge_stage=2, merge=dict(type="SumMerge"))
