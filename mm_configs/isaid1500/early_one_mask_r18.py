"""Table II: the studies give it each class in turn."""

_base_ = "early_distance_r18.py"

model = dict(sensors=dict(maps=dict(mean=[0], std=[20])))
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(maps=dict(classes=["plane"])))
