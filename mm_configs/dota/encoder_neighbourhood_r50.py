_base_ = "encoder_binary_r50.py"

train_dataloader = val_dataloader = test_dataloader = dict(
    dataset=dict(maps=dict(method="neighbourhood", alpha=1.0, radius=5))
)
