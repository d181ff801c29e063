"""Pooling: keep every detection, duplicates included."""

from collections.abc import Sequence

from fusion_heads.late.registry import rule
from fusion_heads.late.sources import Weights, scaled
from fusion_heads.structures.detections import Detections, concatenate


@rule("pool", probabilities=False, one_vote=False)
def pool(sources: Sequence[Detections], weights: Weights = None) -> Detections:
    return concatenate(scaled(sources, weights))
