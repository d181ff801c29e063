"""Gaussian Soft-NMS (Bodla et al., 2017) over the pooled boxes."""

from collections.abc import Sequence

from fusion_heads.late.registry import rule
from fusion_heads.late.soft_nms import SIGMAS, decay
from fusion_heads.late.sources import Weights, scaled
from fusion_heads.structures.detections import Detections, concatenate


@rule("soft-nms", one_vote=False, search={"sigma": SIGMAS})
def soft_nms(
    sources: Sequence[Detections], sigma: float = 0.5, least: float = 0.001, weights: Weights = None
) -> Detections:
    return decay(concatenate(scaled(sources, weights)), sigma, least)
