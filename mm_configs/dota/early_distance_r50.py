_base_ = "../_base_/dota_r50.py"

model = dict(streams=[["rgb", "maps"]])
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(maps=dict(method="distance")))
