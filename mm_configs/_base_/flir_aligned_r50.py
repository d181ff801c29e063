_base_ = "rgb_thermal_r50.py"

model = dict(classes=["person", "bicycle", "car"])
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name="flir-aligned"))
