_base_ = "../_base_/isaid1500_r18.py"

model = dict(streams=[["rgb", "maps"]])
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(maps=dict(method="distance")))
