"""The generated scenes, whole and at their own size."""

_base_ = "object_crops.py"

classes = ["diamond", "triangle", "block"]
sensors = dict(rgb=dict(mean=[60, 60, 60], std=[45, 45, 45], bgr_to_rgb=True), thermal=dict(mean=[70], std=[45]))

train_dataloader = val_dataloader = test_dataloader = dict(
    batch_size=4,
    dataset=dict(
        name="demo",
        pipeline=[dict(type="LoadModalities"), dict(type="LoadAnnotations"), dict(type="PackModalities")],
    ),
)
