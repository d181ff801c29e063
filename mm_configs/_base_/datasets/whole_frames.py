"""Loaders of the paper size, for any dataset: whole frames, resized to fit 1333x800."""

resize = dict(type="Resize", scale=(1333, 800), keep_ratio=True)
train_dataloader = dict(
    batch_size=8,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(
        type="ManifestDataset",
        split="train",
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="LoadAnnotations"),
            dict(type="Registered", transforms=[resize, dict(type="RandomFlip", prob=0.5)]),
            dict(type="PackModalities"),
        ],
    ),
)
val_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="ManifestDataset",
        split="val",
        test_mode=True,
        pipeline=[
            dict(type="LoadModalities"),
            dict(type="Registered", transforms=[resize]),
            dict(type="LoadAnnotations"),
            dict(type="PackModalities"),
        ],
    ),
)
test_dataloader = dict(val_dataloader, dataset=dict(val_dataloader["dataset"], split="test"))

val_evaluator = dict(type="ManifestMetric", cap=100)
test_evaluator = dict(type="ManifestMetric", cap=100)
del resize
