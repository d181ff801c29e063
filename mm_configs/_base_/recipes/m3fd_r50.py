_base_ = ["../models/faster_rcnn_r50_coco.py", "../datasets/m3fd.py", "../schedules/sgd_1x.py"]

model = dict(classes=_base_.pop("classes"), sensors=_base_.pop("sensors"))
