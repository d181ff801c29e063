_base_ = [
    "../models/faster_rcnn_r50_narrow.py",
    "../datasets/msrs.py",
    "../datasets/object_crops.py",
    "../schedules/adamw_12e.py",
    "../runtime.py",
]

model = dict(classes=_base_.pop("classes"), sensors=_base_.pop("sensors"))
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name="msrs"))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"backbone": dict(lr_mult=0.08)}))
