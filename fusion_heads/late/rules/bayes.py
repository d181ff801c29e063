"""Bayesian fusion of conditionally independent sources.

log p(y | x1..xk) = sum_i log p(y | xi) - (k - 1) log p(y) - constant
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion_heads.late.clusters import IOUS, cluster
from fusion_heads.late.probability import PRIORS, check_probability, log_probability
from fusion_heads.late.registry import rule
from fusion_heads.late.sources import Weights
from fusion_heads.structures.detections import Detections


@rule("bayes", search={"prior": PRIORS, "iou": IOUS})
def bayes(
    sources: Sequence[Detections], prior: float = 0.05, iou: float = 0.5, boxes: str = "best", weights: Weights = None
) -> Detections:
    """`prior` is the probability that a candidate box holds an object, shared evenly among the classes.

    The sum runs over the sources that fired; a weight multiplies a source's log-likelihood ratio. If every source
    has class posteriors, clusters cross classes and the fused posterior picks the label. Otherwise they stay within
    a class, and a score s is the two-class posterior (1 - s, s).
    """
    check_probability("prior", prior)
    with_posteriors = all(source.posteriors is not None for source in sources if len(source))
    clusters = cluster(sources, iou, weights, across_classes=with_posteriors)
    table = clusters.table
    posteriors = np.stack([1 - table.scores, table.scores]) if table.posteriors is None else table.posteriors.T
    classes = len(posteriors) - 1
    log_prior = np.log([1 - prior] + [prior / classes] * classes)[:, None]  # [1 + K, 1]

    evidence = log_probability(posteriors) - log_prior  # [1 + K, N]
    log_fused = log_prior + sum(
        evidence.take(votes, axis=1) * (weight * (votes >= 0))
        for votes, weight in zip(clusters.votes.T, clusters.weights, strict=True)
    )  # [1 + K, M]
    fused = np.exp(log_fused - log_fused.max(axis=0))
    fused /= fused.sum(axis=0)

    detections = clusters.fused(fused[1:].max(axis=0), boxes)
    if table.posteriors is None:
        return detections
    return replace(detections, labels=1 + fused[1:].argmax(axis=0), posteriors=fused.T)
