"""Eq. 2 at the values that did best on isaid1500, for frames twice as wide."""

_base_ = "early_neighbourhood_r50.py"

train_dataloader = val_dataloader = test_dataloader = dict(dataset=dict(maps=dict(alpha=0.05, radius=50)))
