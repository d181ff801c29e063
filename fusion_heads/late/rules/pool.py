"""Pooling: keep every detection, duplicates included."""

from collections.abc import Sequence

from fusion_heads.data.detections import Detections, concatenate
from fusion_heads.late.registry import rule
from fusion_heads.late.sources import Weights, scaled


@rule("pool", probabilities=False, one_vote=False)
def pool(sources: Sequence[Detections], weights: Weights = None) -> Detections:
    return concatenate(scaled(sources, weights))
