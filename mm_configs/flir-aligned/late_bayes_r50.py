_base_ = "late_nms_r50.py"

model = dict(rule="bayes")
