"""Non-maximum suppression: overlapping detections keep the highest score."""

from collections.abc import Sequence

from fusion_heads.data.detections import Detections
from fusion_heads.late.clusters import cluster
from fusion_heads.late.registry import rule


@rule("nms")
def nms(sources: Sequence[Detections], iou: float = 0.5, boxes: str = "best") -> Detections:
    clusters = cluster(sources, iou)
    return clusters.fused(clusters.table.scores[clusters.best], boxes)
