"""Scores for detections. No torch."""

from fusion_heads.data.io.annotations.coco import read_labels
from fusion_heads.metrics.bootstrap import Resampled, compare, resample
from fusion_heads.metrics.interval import Difference
from fusion_heads.metrics.scoring import METRICS, Metric
from fusion_heads.structures.ground_truth import Labels

__all__ = ["METRICS", "Difference", "Labels", "Metric", "Resampled", "compare", "read_labels", "resample"]
