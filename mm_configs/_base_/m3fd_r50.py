_base_ = "rgb_thermal_r50.py"

model = dict(classes=["People", "Car", "Bus", "Lamp", "Motorcycle", "Truck"])
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name="m3fd"))
