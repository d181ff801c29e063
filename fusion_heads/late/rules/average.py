"""Averaging: overlapping detections take the mean score of the sources that fired."""

from collections.abc import Sequence

from fusion_heads.late.clusters import IOUS, SEARCHED_BOXES, cluster
from fusion_heads.late.registry import rule
from fusion_heads.late.sources import Weights
from fusion_heads.structures.detections import Detections


@rule("average", search={"iou": IOUS, "boxes": SEARCHED_BOXES})
def average(
    sources: Sequence[Detections], iou: float = 0.5, boxes: str = "best", weights: Weights = None
) -> Detections:
    clusters = cluster(sources, iou, weights)
    return clusters.fused(clusters.scores @ clusters.weights / (clusters.fired @ clusters.weights), boxes)
