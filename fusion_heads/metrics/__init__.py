"""Scores for a table of detections. No torch."""

from fusion_heads.metrics.bootstrap import Difference, compare
from fusion_heads.metrics.scoring import METRICS, Metric
from fusion_heads.structures.ground_truth import Labels, read_labels

__all__ = ["METRICS", "Difference", "Labels", "Metric", "compare", "read_labels"]
