"""Adds the mask encoder to a trained detector in five epochs. Give a checkpoint of rgb_r18.py as load_from."""

_base_ = "encoder_binary_r18.py"

train_cfg = dict(max_epochs=5, val_interval=5)
optim_wrapper = dict(optimizer=dict(lr=4e-4), paramwise_cfg=dict(custom_keys={"mask_encoder": dict(lr_mult=5)}))
