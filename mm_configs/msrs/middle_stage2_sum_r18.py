_base_ = "middle_stage2_r18.py"

model = dict(merge=dict(type="SumMerge"))
