"""Bayesian fusion of conditionally independent sources.

log p(y | x1..xk) = sum_i log p(y | xi) - (k - 1) log p(y) - constant
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion_heads.data.detections import Detections
from fusion_heads.errors import InputError
from fusion_heads.late.clusters import cluster
from fusion_heads.late.registry import rule

_FLOOR = 1e-12  # keeps the logarithm finite at scores of 0 and 1


@rule("bayes")
def bayes(sources: Sequence[Detections], prior: float = 0.05, iou: float = 0.5, boxes: str = "best") -> Detections:
    """`prior` is the probability that a candidate box holds an object, shared evenly among the classes.

    If every source has class posteriors, clusters cross classes and the fused posterior picks the label.
    Otherwise they stay within a class, and a score s is the two-class posterior (1 - s, s).
    """
    if not 0 < prior < 1:
        raise InputError(f"prior must lie between 0 and 1, not {prior}.")
    for index, source in enumerate(sources, 1):
        if ((source.scores < 0) | (source.scores > 1)).any():
            raise InputError(f"Source {index} has scores outside 0 to 1, but bayes needs probabilities. Use nms.")
    with_posteriors = all(source.posteriors is not None for source in sources if len(source))
    clusters = cluster(sources, iou, across_classes=with_posteriors)
    table = clusters.table
    posteriors = np.stack([1 - table.scores, table.scores], axis=1) if table.posteriors is None else table.posteriors
    classes = posteriors.shape[1] - 1
    log_prior = np.log([1 - prior] + [prior / classes] * classes)  # [1 + K]

    evidence = np.log(np.maximum(posteriors, _FLOOR)) - log_prior  # [N, 1 + K]
    log_fused = log_prior + (evidence[clusters.votes] * clusters.fired[..., None]).sum(axis=1)  # [M, 1 + K]
    fused = np.exp(log_fused - np.logaddexp.reduce(log_fused, axis=1, keepdims=True))

    detections = clusters.fused(fused[:, 1:].max(axis=1), boxes)
    if table.posteriors is None:
        return detections
    return replace(detections, labels=1 + fused[:, 1:].argmax(axis=1), posteriors=fused)
