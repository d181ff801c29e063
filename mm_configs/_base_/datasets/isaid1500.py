"""Half of the objects are 16 pixels or less, so training crops the tiles and nothing is downscaled."""

_base_ = "dota.py"

flip = dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"])
train_dataloader = dict(
    batch_size=4,
    sampler=dict(_delete_=True, type="ClassAwareSampler"),
    dataset=dict(
        name="isaid1500",
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="LoadAnnotations"),
            dict(type="Registered", transforms=[flip]),
            dict(type="ObjectCrop", size=(256, 256)),
            dict(type="PackModalities"),
        ],
    ),
)
val_dataloader = test_dataloader = dict(dataset=dict(name="isaid1500"))
val_evaluator = test_evaluator = dict(metric="voc")
del flip
