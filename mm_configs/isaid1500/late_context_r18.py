"""The RGB detector, scored again by the masks. mim test takes a checkpoint of rgb_r18.py."""

_base_ = "early_binary_r18.py"

model = dict(type="LateFusion", members=dict(rgb=dict(streams=[["rgb"]])), rule="context")

val_dataloader = test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="LoadAnnotations"),
            dict(type="ProbabilityMaps"),
            dict(type="PackModalities", with_masks=True),
        ]
    )
)
