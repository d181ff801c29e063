_base_ = "../_base_/recipes/isaid1500_r18.py"

# The maps' filters start at zero and have few steps to grow in, so the maps are made large.
model = dict(streams=[["rgb", "maps"]], sensors=dict(maps=dict(std=[20] * 15)))

flip = dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"])
train_dataloader = dict(
    dataset=dict(
        maps=dict(method="distance", shift=(0.05, 0.1)),
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="LoadAnnotations"),
            dict(type="Registered", transforms=[flip]),
            # Before the crop, because a map depends on the whole frame, and a shift on its width.
            dict(type="ProbabilityMaps"),
            dict(type="ObjectCrop", size=(256, 256)),
            dict(type="PackModalities"),
        ],
    )
)
val_dataloader = test_dataloader = dict(
    dataset=dict(
        maps=dict(method="distance", shift=(0.05, 0.1)),
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="LoadAnnotations"),
            dict(type="ProbabilityMaps"),
            dict(type="PackModalities"),
        ],
    )
)
del flip
