"""Weighted boxes fusion (Solovyev et al., 2021)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fusion_heads.late.clusters import IOUS, check_iou
from fusion_heads.late.registry import rule
from fusion_heads.late.sources import Weights, presence, source_weights
from fusion_heads.structures.boxes import overlap
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.groups import batches, first_maximum, group_codes, ranges, ranked, runs


@rule("wbf", one_vote=False, search={"iou": IOUS})
def wbf(sources: Sequence[Detections], iou: float = 0.55, weights: Weights = None) -> Detections:
    """Each box, best first, joins the fused box that it overlaps most, which then moves to the weighted mean.

    The score is the mean of the members' scores, lowered if there are fewer members than sources.
    """
    check_iou(iou)
    factors = source_weights(weights, len(sources))
    table = concatenate(sources)
    weighted = table.scores * factors.repeat([len(source) for source in sources])
    table = replace(table, scores=weighted, posteriors=None, variances=None)
    group = group_codes(table)
    order = ranked(table, group)
    table, group = table[order], group[order]
    members = np.zeros(len(table))
    for part in batches(group):
        members[part] = _merge_in_place(table.boxes[part], table.scores[part], group[part], iou)

    table, members = table[members > 0], members[members > 0]
    present = presence(sources, table.image)
    scores = table.scores / members * np.minimum(members, present.sum(axis=1)) / (present @ factors)
    return replace(table, scores=np.minimum(scores, 1))


def _merge_in_place(boxes: np.ndarray, scores: np.ndarray, group: np.ndarray, iou: float) -> np.ndarray:
    """Leave each group's fused boxes and summed scores in its first rows, and return each row's member count.

    Pass n places the n-th box of every group.
    """
    starts, sizes = runs(group)
    longest_first = np.argsort(-sizes)
    starts, sizes = starts[longest_first], sizes[longest_first]
    members, made = np.zeros(len(scores)), np.ones(len(starts), dtype=np.int64)
    members[starts] = 1
    sides = np.ascontiguousarray(boxes.T)  # [4, N]
    for n, active in enumerate((-sizes).searchsorted(-np.arange(1, sizes[0])), 1):
        starts, made = starts[:active], made[:active]
        box, score = sides.take(starts + n, axis=1), scores[starts + n]
        slots = ranges(starts, made)
        overlaps = overlap(sides.take(slots, axis=1).T, box.repeat(made, axis=1).T)
        best = first_maximum(overlaps, made.cumsum() - made, made)
        joins = overlaps[best] > iou
        slot = np.where(joins, slots[best], starts + made)

        total = scores[slot] * joins + score
        share = np.where(joins, score / np.maximum(total, 1e-300), 1)
        sides[:, slot] = sides.take(slot, axis=1) * (1 - share) + box * share
        scores[slot] = total
        members[slot] += 1
        made += ~joins
    boxes[:] = sides.T
    return members
