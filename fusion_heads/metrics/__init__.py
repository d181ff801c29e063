"""Scores for a table of detections. No torch."""

from fusion_heads.data.labels import Labels, read_labels
from fusion_heads.metrics.bootstrap import Difference, compare
from fusion_heads.metrics.scoring import METRICS, Metric

__all__ = ["METRICS", "Difference", "Labels", "Metric", "compare", "read_labels"]
