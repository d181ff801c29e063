"""Everything that registers with MMDetection. A config loads it with `custom_imports`."""

# First: one must act before any tensor exists, and the other's advice must come before mmcv fails.
from fusion_heads.compat import huge_pages, opencv  # noqa: F401

# isort: split
from fusion_heads.compat import assigner, checkpoints  # noqa: F401
from fusion_heads.models.backbones import multi_stream  # noqa: F401
from fusion_heads.models.datasets import dataset  # noqa: F401
from fusion_heads.models.datasets.transforms import corruptions, geometry  # noqa: F401
from fusion_heads.models.detectors import fusion_detector, late_fusion, posterior_head, preprocessor  # noqa: F401
from fusion_heads.models.engine import metric, runner, visualization  # noqa: F401
