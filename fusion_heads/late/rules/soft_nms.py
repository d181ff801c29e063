"""Gaussian Soft-NMS (Bodla et al., 2017) over the pooled boxes."""

from collections.abc import Sequence

from fusion_heads.late.registry import rule
from fusion_heads.late.soft_nms import SIGMAS, gaussian, soft_nms
from fusion_heads.late.sources import Weights, scaled
from fusion_heads.structures.detections import Detections, concatenate


@rule("soft-nms", one_vote=False, search={"sigma": SIGMAS})
def pooled_soft_nms(
    sources: Sequence[Detections], sigma: float = 0.5, least: float = 0.001, weights: Weights = None
) -> Detections:
    return soft_nms(concatenate(scaled(sources, weights)), gaussian(sigma), least)
