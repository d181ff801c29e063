_base_ = [
    "../models/faster_rcnn_r50_coco.py",
    "../datasets/msrs.py",
    "../datasets/whole_frames.py",
    "../schedules/sgd_1x.py",
]

model = dict(classes=_base_.pop("classes"), sensors=_base_.pop("sensors"))
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name="msrs"))
