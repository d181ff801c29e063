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
# Frames keep the size that `prepare` gave them.
test_pipeline = [dict(type="LoadModalities"), dict(type="LoadAnnotations"), dict(type="PackModalities")]
flip = dict(type="RandomFlip", prob=0.75, direction=["horizontal", "vertical", "diagonal"])
train_pipeline = [*test_pipeline[:2], dict(type="Registered", transforms=[flip]), test_pipeline[2]]
del flip
