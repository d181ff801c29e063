_base_ = ["../models/faster_rcnn_tiny.py", "../datasets/demo.py", "../schedules/adamw_12e.py", "../runtime.py"]

model = dict(classes=_base_.pop("classes"), sensors=_base_.pop("sensors"))
train_cfg = dict(max_epochs=4, val_interval=4)
optim_wrapper = dict(optimizer=dict(lr=2e-3), paramwise_cfg=None)

# The published results were trained with new layers at the backbone's rate, as a config without this key is.
_base_.model.pop("new_layer_rate")
