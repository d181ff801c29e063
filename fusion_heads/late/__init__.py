"""Late fusion of any number of detectors. No torch."""

from fusion_heads.data.detections import Detections
from fusion_heads.late import rules as _built_in  # noqa: F401
from fusion_heads.late.clusters import Clusters, cluster
from fusion_heads.late.registry import fuse, rule

__all__ = ["Clusters", "Detections", "cluster", "fuse", "rule"]
