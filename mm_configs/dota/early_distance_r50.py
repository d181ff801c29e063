_base_ = "../_base_/recipes/dota_r50.py"

model = dict(streams=[["rgb", "maps"]])

flip = dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"])
train_dataloader = dict(
    dataset=dict(
        maps=dict(method="distance", shift=(0.05, 0.1)),
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="LoadAnnotations"),
            dict(type="Registered", transforms=[flip]),
            dict(type="ProbabilityMaps"),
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
