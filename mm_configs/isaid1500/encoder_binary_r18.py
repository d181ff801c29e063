"""A light mask encoder that moves each mask back and feeds the FPN. It meets poor masks in training."""

_base_ = "early_binary_r18.py"

model = dict(type="MaskFusion", streams=[["rgb"], ["maps"]], sensors=dict(maps=dict(std=[255] * 15)))
optim_wrapper = dict(paramwise_cfg=dict(custom_keys={"mask_encoder": dict(lr_mult=2)}))
train_dataloader = dict(
    dataset=dict(maps=dict(random_faults={"realistic": 0.2, "other-image": 0.12, "missing-layers": 0.1, "empty": 0.05}))
)
