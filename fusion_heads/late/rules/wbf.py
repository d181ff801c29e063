"""Weighted boxes fusion (Solovyev et al., 2021)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion_heads.late.clusters import IOUS, check_iou
from fusion_heads.late.registry import rule
from fusion_heads.late.running_clusters import running_clusters
from fusion_heads.late.sources import Weights, presence, source_weights
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.groups import group_codes, ranked


@rule("wbf", one_vote=False, search={"iou": IOUS})
def wbf(sources: Sequence[Detections], iou: float = 0.55, weights: Weights = None) -> Detections:
    """Each box, best first, joins the fused box that it overlaps most, which then moves to the weighted mean.

    The score is the mean of the members' scores, lowered if there are fewer members than sources.
    """
    check_iou(iou)
    factors = source_weights(weights, len(sources))
    detections = concatenate(sources)
    weighted = detections.scores * factors.repeat([len(source) for source in sources])
    detections = replace(detections, scores=weighted, posteriors=None, variances=None)
    group = group_codes(detections)
    order = ranked(detections, group)
    cluster, boxes, totals = running_clusters(detections.boxes.take(order, axis=0), weighted[order], group[order], iou)

    members = np.bincount(cluster)
    any_member = np.empty(len(totals), dtype=np.int64)
    any_member[cluster] = order
    fused = detections[any_member]
    present = presence(sources, fused.image)
    scores = totals / members * np.minimum(members, present.sum(axis=1)) / (present @ factors)
    return replace(fused, boxes=boxes, scores=np.minimum(scores, 1))
