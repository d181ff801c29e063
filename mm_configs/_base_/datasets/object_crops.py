"""Loaders of the small size, for any dataset: crops around objects to train, and whole frames to test."""

_base_ = "whole_frames.py"

train_dataloader = dict(
    batch_size=2,
    # A short schedule hardly meets a rare class unless frames are drawn class by class.
    sampler=dict(_delete_=True, type="ClassAwareSampler"),
    dataset=dict(
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="LoadAnnotations"),
            dict(
                type="Registered",
                transforms=[
                    dict(type="RandomResize", scale=(640, 512), ratio_range=(0.7, 1.15), keep_ratio=True),
                    dict(type="ObjectCrop", size=(384, 256)),
                    dict(type="RandomFlip", prob=0.5),
                ],
            ),
            dict(type="PackModalities"),
        ]
    ),
)
val_dataloader = test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="Registered", transforms=[dict(type="Resize", scale=(640, 512), keep_ratio=True)]),
            dict(type="LoadAnnotations"),
            dict(type="PackModalities"),
        ]
    ),
)
