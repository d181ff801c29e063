"""Meets a dark or a shifted sensor in training."""

_base_ = "middle_strong.py"

model = dict(data_preprocessor=dict(dropout=0.4))
_base_.train_dataloader.dataset.pipeline.insert(
    2, dict(type="RandomMisregistration", modality="thermal", shift=0.03, prob=0.4)
)
