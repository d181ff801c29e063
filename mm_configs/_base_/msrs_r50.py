_base_ = ["r50.py", "msrs.py"]

model = dict(classes=_base_.classes, sensors=_base_.sensors)
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name="msrs"))
