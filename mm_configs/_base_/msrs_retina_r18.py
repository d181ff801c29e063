_base_ = ["retina_r18.py", "msrs.py"]

model = dict(classes=_base_.classes, sensors=_base_.sensors)
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name="msrs"))
