"""Weighted boxes fusion's way of grouping: a cluster's box moves as members join it."""

import numpy as np

from fusion_heads.structures.boxes import box_iou
from fusion_heads.structures.groups import batches, first_maximum, ranges, runs

_FEW_BOXES = 600  # up to here, as in one frame, NumPy's cost for each call is more than a loop's


def running_clusters(
    boxes: np.ndarray, scores: np.ndarray, group: np.ndarray, iou: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each box joins the cluster of its group that it overlaps most, by over `iou`, or else starts one.

    Rows are sorted by group and then best first. A cluster's box is the score-weighted mean of its members so far.

    Returns:
        Each row's cluster [N], and each cluster's box [M, 4] and summed score [M].
    """
    if len(scores) <= _FEW_BOXES:
        return _one_by_one(boxes, scores, group, iou)
    boxes, totals = boxes.copy(), scores.copy()
    slot = np.empty(len(scores), dtype=np.int64)
    for rows in batches(group):
        slot[rows] = rows.start + _merge_in_place(boxes[rows], totals[rows], group[rows], iou)
    used = np.zeros(len(slot), dtype=bool)
    used[slot] = True
    return (used.cumsum() - 1)[slot], boxes[used], totals[used]


def _one_by_one(
    boxes: np.ndarray, scores: np.ndarray, group: np.ndarray, iou: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    placed: list[int] = []
    fused: list[list[float]] = []
    totals: list[float] = []
    first_of_group: dict[int, int] = {}
    for box, score, code in zip(boxes.tolist(), scores.tolist(), group.tolist(), strict=True):
        x1, y1, x2, y2 = box
        best, best_iou = len(fused), iou
        for index in range(first_of_group.setdefault(code, len(fused)), len(fused)):
            left, top, right, bottom = fused[index]
            if left < x2 and x1 < right and top < y2 and y1 < bottom:
                shared = (min(right, x2) - max(left, x1)) * (min(bottom, y2) - max(top, y1))
                union = (right - left) * (bottom - top) + (x2 - x1) * (y2 - y1) - shared
                if (own_iou := shared / max(union, 1e-300)) > best_iou:
                    best, best_iou = index, own_iou
        placed.append(best)
        if best == len(fused):
            fused.append(box)
            totals.append(score)
        else:
            totals[best] += score
            share = score / max(totals[best], 1e-300)
            fused[best] = [old * (1 - share) + new * share for old, new in zip(fused[best], box, strict=True)]
    return np.array(placed, dtype=np.int64), np.array(fused).reshape(-1, 4), np.array(totals)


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
