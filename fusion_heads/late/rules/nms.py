"""Non-maximum suppression: overlapping detections keep the highest score."""

from collections.abc import Sequence

from fusion_heads.late.clusters import IOUS, SEARCHED_BOXES, cluster
from fusion_heads.late.registry import rule
from fusion_heads.late.sources import Weights, scaled
from fusion_heads.structures.detections import Detections


@rule("nms", probabilities=False, search={"iou": IOUS, "boxes": SEARCHED_BOXES})
def nms(sources: Sequence[Detections], iou: float = 0.5, boxes: str = "best", weights: Weights = None) -> Detections:
    clusters = cluster(scaled(sources, weights), iou)
    return clusters.fused(clusters.detections.scores[clusters.best], boxes)
