"""Bayesian fusion in which a source that saw the image and stayed silent has spoken too."""

from collections.abc import Sequence

import numpy as np

from fusion_heads.late.clusters import IOUS, SEARCHED_BOXES, cluster
from fusion_heads.late.probability import PRIORS, check_probability, logit, sigmoid
from fusion_heads.late.registry import rule
from fusion_heads.late.sources import Weights
from fusion_heads.structures.detections import Detections


@rule("bayes-silence", search={"prior": PRIORS, "miss": (0.1, 0.3, 0.7), "iou": IOUS, "boxes": SEARCHED_BOXES})
def bayes_silence(
    sources: Sequence[Detections],
    prior: float = 0.05,
    miss: float = 0.3,
    iou: float = 0.5,
    boxes: str = "score",
    weights: Weights = None,
) -> Detections:
    """`miss` is the likelihood ratio of silence: how much rarer it is on an object than on clutter.

    A weak box is never worse news than no box, so silence is also the floor of a source's evidence.
    """
    check_probability("prior", prior)
    check_probability("miss", miss)
    clusters = cluster(sources, iou, weights)
    evidence = np.maximum(logit(clusters.scores) - logit(prior), np.log(miss))  # [M, S]
    log_odds = logit(prior) + np.where(clusters.present, evidence, 0) @ clusters.weights
    return clusters.fused(sigmoid(log_odds), boxes)
