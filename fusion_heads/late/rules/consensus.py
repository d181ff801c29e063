"""A power mean of the scores of every source that saw the image, with silence as a score of 0."""

from collections.abc import Sequence

import numpy as np

from fusion_heads.data.detections import Detections
from fusion_heads.errors import InputError
from fusion_heads.late.clusters import IOUS, cluster
from fusion_heads.late.registry import rule
from fusion_heads.late.sources import Weights


@rule("consensus", search={"power": (0.5, 0.75, 1.0, 1.5, 2.0, 4.0), "iou": IOUS})
def consensus(
    sources: Sequence[Detections], power: float = 1.0, iou: float = 0.5, boxes: str = "score", weights: Weights = None
) -> Detections:
    """A low `power` asks for agreement; a high one trusts the most confident source, as NMS does."""
    if not 0.05 <= power <= 20:
        raise InputError(f"power must be from 0.05 to 20, not {power}.")
    clusters = cluster(sources, iou, weights)
    mean = clusters.scores**power @ clusters.weights / (clusters.present @ clusters.weights)
    return clusters.fused(np.minimum(mean, 1) ** (1 / power), boxes)
