_base_ = "late_nms_r18.py"

model = dict(rule="pool")
