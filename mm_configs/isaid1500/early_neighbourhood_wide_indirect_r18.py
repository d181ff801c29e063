"""Eq. 2 at the values that did best on validation."""

_base_ = "early_neighbourhood_indirect_r18.py"

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(maps=dict(alpha=0.1, radius=25)))
