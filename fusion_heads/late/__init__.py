"""Late fusion of any number of detectors. No torch."""

from fusion_heads.data.io.detections import read_detections, write_detections
from fusion_heads.late import rules as _built_in  # noqa: F401
from fusion_heads.late.arrays import fuse_frame, weighted_boxes_fusion
from fusion_heads.late.calibration.stored import Calibration
from fusion_heads.late.clusters import Clusters, cluster
from fusion_heads.late.contract import check_rule
from fusion_heads.late.registry import fuse, rule
from fusion_heads.structures.conversions import (
    from_supervision,
    from_torchvision,
    from_ultralytics,
    to_supervision,
    to_torchvision,
    to_ultralytics,
)
from fusion_heads.structures.detections import Detections

__all__ = [
    "Calibration",
    "Clusters",
    "Detections",
    "check_rule",
    "cluster",
    "from_supervision",
    "from_torchvision",
    "from_ultralytics",
    "fuse",
    "fuse_frame",
    "read_detections",
    "rule",
    "to_supervision",
    "to_torchvision",
    "to_ultralytics",
    "weighted_boxes_fusion",
    "write_detections",
]
