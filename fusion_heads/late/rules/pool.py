"""Pooling: keep every detection, duplicates included."""

from collections.abc import Sequence

from fusion_heads.data.detections import Detections, concatenate
from fusion_heads.late.registry import rule


@rule("pool")
def pool(sources: Sequence[Detections]) -> Detections:
    return concatenate(sources)
