"""Everything that registers with MMDetection. A config loads it with `custom_imports`."""

# First: one must act before any tensor exists, and the other's advice must come before mmcv fails.
from fusion_heads.compat import huge_pages, opencv  # noqa: F401

# isort: split
from fusion_heads.compat import assigner, checkpoints  # noqa: F401
from fusion_heads.models import (  # noqa: F401
    backbone,
    box_head,
    dataset,
    detector,
    faults,
    late_detector,
    metric,
    preprocessor,
    runner,
    transforms,
    visualization,
)
