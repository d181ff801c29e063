"""8-bit RGB-thermal pairs, normalised with ImageNet's statistics, as the backbone was trained."""

sensors = dict(
    rgb=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], bgr_to_rgb=True),
    thermal=dict(mean=[114.495], std=[57.63]),
)
