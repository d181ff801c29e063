"""MSRS has configs of both sizes, so its recipes choose the loaders."""

classes = ["person", "bicycle", "car"]
# Each sensor's own statistics, from the training frames of msrs391.
sensors = dict(
    rgb=dict(mean=[58.9, 66.8, 57.0], std=[59.6, 59.8, 60.3], bgr_to_rgb=True),
    thermal=dict(mean=[23.1], std=[20.6]),
)
