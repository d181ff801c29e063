_base_ = "middle_r18.py"

model = dict(merge_stage=2)
