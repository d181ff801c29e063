_base_ = ["whole_frames.py", "imagenet_statistics.py"]

classes = ["People", "Car", "Bus", "Lamp", "Motorcycle", "Truck"]
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(name="m3fd"))
