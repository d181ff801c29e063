"""Bayesian fusion of conditionally independent sources.

log p(y | x1..xk) = sum_i log p(y | xi) - (k - 1) log p(y) - constant
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fusion_heads.late.clusters import IOUS, SEARCHED_BOXES, Clusters, cluster
from fusion_heads.late.probability import check_probability, log_probability, logistic_fit, logit, sigmoid
from fusion_heads.late.registry import Matcher, rule
from fusion_heads.late.sources import Weights
from fusion_heads.structures.detections import Detections

PRIOR = 0.05


def fit_prior(match: Matcher, sources: Sequence[Detections], iou: float = 0.5, **settled: Any) -> dict[str, float]:
    """The prior is what a further vote is worth, which a logistic regression on the clusters measures.

    Calibration moves the scores, often tenfold, so a prior that suits the raw ones would punish agreement.
    """
    fused = bayes(sources, PRIOR, iou)
    further_votes = _clusters(sources, iou).fired.sum(axis=1) - 1
    matches = match(fused)
    if not len(matches.rows):
        return {}
    design = np.column_stack([logit(fused.scores), np.ones(len(fused)), further_votes])[matches.rows]
    slope, _, per_vote = logistic_fit(design, matches.hit, centre=np.array([1.0, 0, 0]))
    prior = sigmoid(logit(PRIOR) - per_vote / slope)
    return {"prior": float(f"{prior.clip(1e-4, 0.9):.2g}")}


@rule("bayes", search={"boxes": SEARCHED_BOXES, "iou": IOUS}, fit=fit_prior)
def bayes(
    sources: Sequence[Detections], prior: float = PRIOR, iou: float = 0.5, boxes: str = "best", weights: Weights = None
) -> Detections:
    """`prior` is the probability that a candidate box holds an object, shared evenly among the classes.

    The sum runs over the sources that fired; a weight multiplies a source's log-likelihood ratio. If every source
    has class posteriors, clusters cross classes and the fused posterior picks the label. Otherwise they stay within
    a class, and a score s is the two-class posterior (1 - s, s).
    """
    check_probability("prior", prior)
    clusters = _clusters(sources, iou, weights)
    pooled = clusters.detections
    posteriors = np.stack([1 - pooled.scores, pooled.scores]) if pooled.posteriors is None else pooled.posteriors.T
    classes = len(posteriors) - 1
    log_prior = np.log([1 - prior] + [prior / classes] * classes)[:, None]  # [1 + K, 1]

    evidence = log_probability(posteriors) - log_prior  # [1 + K, N]
    log_fused = log_prior + sum(
        evidence.take(votes, axis=1) * np.where(votes >= 0, weight, 0)
        for votes, weight in zip(clusters.votes.T, clusters.weights, strict=True)
    )  # [1 + K, M]
    fused = np.exp(log_fused - log_fused.max(axis=0))
    fused /= fused.sum(axis=0)

    detections = clusters.fused(fused[1:].max(axis=0), boxes)
    if pooled.posteriors is None:
        return detections
    return replace(detections, labels=1 + fused[1:].argmax(axis=0), posteriors=fused.T)


def _clusters(sources: Sequence[Detections], iou: float, weights: Weights = None) -> Clusters:
    with_posteriors = all(source.posteriors is not None for source in sources if len(source))
    return cluster(sources, iou, weights, across_classes=with_posteriors)
