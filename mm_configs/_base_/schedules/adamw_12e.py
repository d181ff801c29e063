"""The small size's schedule, for a batch of 2."""

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=12, val_interval=12)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=6e-4, weight_decay=0.05),
    paramwise_cfg=dict(custom_keys={"backbone": dict(lr_mult=1 / 6)}, norm_decay_mult=0, bias_decay_mult=0),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, by_epoch=False, end=100),
    # With no end, the cosine spans however many epochs train_cfg asks for.
    dict(type="CosineAnnealingLR", eta_min_ratio=0.01, by_epoch=False),
]
auto_scale_lr = dict(enable=False, base_batch_size=2)
