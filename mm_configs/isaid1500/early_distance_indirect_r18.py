_base_ = "early_distance_r18.py"

model = dict(sensors=dict(maps=dict(mean=[0] * 3, std=[20] * 3)))
train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(maps=dict(classes=["harbor", "bridge", "roundabout"]))
)
