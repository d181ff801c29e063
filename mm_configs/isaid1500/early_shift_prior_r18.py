_base_ = "early_distance_r18.py"

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(maps=dict(method="shift-prior")))
