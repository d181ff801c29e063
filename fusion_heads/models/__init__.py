"""Everything that registers with MMDetection. A config loads it with `custom_imports`."""

from fusion_heads.compat import opencv  # noqa: F401  (first, so that its advice comes before mmcv fails)

# isort: split
from fusion_heads.compat import assigner, checkpoints  # noqa: F401
from fusion_heads.models import (  # noqa: F401
    backbone,
    box_head,
    dataset,
    detector,
    late_detector,
    metric,
    preprocessor,
    runner,
    transforms,
)
