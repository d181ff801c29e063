"""Weighted boxes fusion's way of grouping: a cluster's box moves as members join it."""

import numpy as np

from fusion_heads.structures.boxes import box_iou
from fusion_heads.structures.groups import batches, first_maximum, ranges, runs


def running_clusters(
    boxes: np.ndarray, scores: np.ndarray, group: np.ndarray, iou: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each box joins the cluster of its group that it overlaps most, by over `iou`, or else starts one.

    Rows are sorted by group and then best first. A cluster's box is the score-weighted mean of its members so far.

    Returns:
        Each row's cluster [N], and each cluster's box [M, 4] and summed score [M].
    """
    boxes, totals = boxes.copy(), scores.copy()
    slot = np.empty(len(scores), dtype=np.int64)
    for rows in batches(group):
        slot[rows] = rows.start + _merge_in_place(boxes[rows], totals[rows], group[rows], iou)
    used = np.zeros(len(slot), dtype=bool)
    used[slot] = True
    return (used.cumsum() - 1)[slot], boxes[used], totals[used]


def _merge_in_place(boxes: np.ndarray, scores: np.ndarray, group: np.ndarray, iou: float) -> np.ndarray:
    """Leave each group's fused boxes and summed scores in its first rows, and return the row that each box went to.

    Pass n places the n-th box of every group.
    """
    starts, sizes = runs(group)
    longest_first = np.argsort(-sizes)
    starts, sizes = starts[longest_first], sizes[longest_first]
    placed = np.arange(len(scores))
    cluster_counts = np.ones(len(starts), dtype=np.int64)
    sides = np.ascontiguousarray(boxes.T)  # [4, N]
    for n, active in enumerate((-sizes).searchsorted(-np.arange(1, sizes[0])), 1):
        starts, cluster_counts = starts[:active], cluster_counts[:active]
        box, score = sides.take(starts + n, axis=1), scores[starts + n]
        slots = ranges(starts, cluster_counts)
        ious = box_iou(sides.take(slots, axis=1).T, box.repeat(cluster_counts, axis=1).T)
        best = first_maximum(ious, cluster_counts.cumsum() - cluster_counts, cluster_counts)
        joins = ious[best] > iou
        slot = np.where(joins, slots[best], starts + cluster_counts)

        total = np.where(joins, scores[slot] + score, score)
        share = np.where(joins, score / np.maximum(total, 1e-300), 1)
        sides[:, slot] = sides.take(slot, axis=1) * (1 - share) + box * share
        scores[slot] = total
        placed[starts + n] = slot
        cluster_counts += ~joins
    boxes[:] = sides.T
    return placed
