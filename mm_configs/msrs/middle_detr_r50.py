_base_ = "../_base_/recipes/msrs_detr_r50.py"

model = dict(streams=[["rgb"], ["thermal"]], merge_stage=2, merge=dict(type="SumMerge"))
