"""Averaging: overlapping detections take the mean score of the sources that fired."""

from collections.abc import Sequence

from fusion_heads.data.detections import Detections
from fusion_heads.late.clusters import cluster
from fusion_heads.late.registry import rule


@rule("average")
def average(sources: Sequence[Detections], iou: float = 0.5, boxes: str = "best") -> Detections:
    clusters = cluster(sources, iou)
    return clusters.fused(clusters.scores.sum(axis=1) / clusters.fired.sum(axis=1), boxes)
