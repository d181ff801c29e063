"""The schedule of El Hafyani et al.: 50 epochs at one rate."""

_base_ = "sgd_1x.py"

train_cfg = dict(max_epochs=50, val_interval=5)
optim_wrapper = dict(optimizer=dict(lr=0.001, weight_decay=5e-4))
param_scheduler = []
