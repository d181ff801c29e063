"""DOTA's frames keep the size that `prepare` gave them, by resizing or tiling the scenes."""

_base_ = "whole_frames.py"

classes = [
    "plane",
    "baseball-diamond",
    "bridge",
    "ground-track-field",
    "small-vehicle",
    "large-vehicle",
    "ship",
    "tennis-court",
    "basketball-court",
    "storage-tank",
    "soccer-ball-field",
    "roundabout",
    "harbor",
    "swimming-pool",
    "helicopter",
]
sensors = dict(
    rgb=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], bgr_to_rgb=True),
    maps=dict(mean=[0] * len(classes), std=[128] * len(classes)),  # an empty map stays zero
)

flip = dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"])
train_dataloader = dict(
    dataset=dict(
        name="dota",
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="LoadAnnotations"),
            dict(type="Registered", transforms=[flip]),
            dict(type="PackModalities"),
        ],
    )
)
val_dataloader = test_dataloader = dict(
    dataset=dict(
        name="dota",
        pipeline=[dict(type="LoadModalities"), dict(type="LoadAnnotations"), dict(type="PackModalities")],
    )
)
val_evaluator = test_evaluator = dict(metric="voc07")
del flip
