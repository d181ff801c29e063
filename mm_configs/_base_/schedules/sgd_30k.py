"""The schedule in the released code of ProbEn (Chen et al., ECCV 2022): 30,000 steps, for a batch of 2."""

_base_ = "sgd_1x.py"

train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=30_000, val_interval=5000)
optim_wrapper = dict(optimizer=dict(lr=0.001))
param_scheduler = [dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=500)]
auto_scale_lr = dict(base_batch_size=2)
log_processor = dict(by_epoch=False)
