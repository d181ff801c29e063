"""Trained to survive a dark or a shifted sensor."""

_base_ = "middle_stage2_sum_r18.py"

model = dict(new_layer_rate="full", data_preprocessor=dict(dropout=0.4))
_base_.train_dataloader.dataset.pipeline.insert(
    2, dict(type="RandomMisregistration", modality="thermal", shift=0.03, prob=0.4)
)
