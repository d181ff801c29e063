"""Non-maximum suppression: overlapping detections keep the highest score."""

from collections.abc import Sequence

from fusion_heads.late.clusters import IOUS, cluster
from fusion_heads.late.registry import rule
from fusion_heads.late.sources import Weights, scaled
from fusion_heads.structures.detections import Detections


@rule("nms", probabilities=False, search={"iou": IOUS})
def nms(sources: Sequence[Detections], iou: float = 0.5, boxes: str = "best", weights: Weights = None) -> Detections:
    clusters = cluster(scaled(sources, weights), iou)
    return clusters.fused(clusters.table.scores[clusters.best], boxes)
