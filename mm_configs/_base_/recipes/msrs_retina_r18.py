_base_ = [
    "../models/retinanet_r18.py",
    "../datasets/msrs.py",
    "../datasets/object_crops.py",
    "../schedules/adamw_12e.py",
    "../runtime.py",
]

model = dict(classes=_base_.pop("classes"), sensors=_base_.pop("sensors"))
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name="msrs"))

# The published results were trained with new layers at the backbone's rate, as a config without this key is.
_base_.model.pop("new_layer_rate")
