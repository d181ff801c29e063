"""A power mean of the scores of every source that saw the image, with silence as a score of 0."""

from collections.abc import Sequence

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.late.clusters import IOUS, SEARCHED_BOXES, cluster
from fusion_heads.late.registry import rule
from fusion_heads.late.soft_nms import SIGMAS, gaussian, soft_nms
from fusion_heads.late.sources import Weights
from fusion_heads.structures.detections import Detections


@rule("consensus", search={"power": (0.5, 1.0, 2.0, 4.0, 8.0), "sigma": SIGMAS, "iou": IOUS, "boxes": SEARCHED_BOXES})
def consensus(
    sources: Sequence[Detections],
    power: float = 4.0,
    sigma: float = 0.5,
    iou: float = 0.5,
    boxes: str = "best",
    weights: Weights = None,
) -> Detections:
    """A low `power` asks for agreement; a high one trusts the most confident source, as NMS does.

    Fused boxes that still overlap are either neighbours or one object boxed loosely, so they decay as in Soft-NMS.
    """
    if not 0.05 <= power <= 20:
        raise InputError(f"power must be from 0.05 to 20, not {power}.")
    clusters = cluster(sources, iou, weights)
    mean = clusters.scores**power @ clusters.weights / (clusters.present @ clusters.weights)
    scores = np.minimum(mean, 1) ** (1 / power)
    return soft_nms(clusters.fused(scores, boxes), gaussian(sigma))
