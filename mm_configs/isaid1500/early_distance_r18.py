_base_ = "../_base_/isaid1500_r18.py"

# The maps' filters start at zero and have few steps to grow in, so the maps are made large.
model = dict(streams=[["rgb", "maps"]], sensors=dict(maps=dict(std=[20] * 15)))
train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(maps=dict(method="distance")))
