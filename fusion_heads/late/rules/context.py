"""Scoring detections again by masks that are out of place.

log-odds = trust * logit(score) + offset + the weighted evidence of the class's mask, once that is moved back
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fusion_heads.data.detections import Detections
from fusion_heads.errors import InputError
from fusion_heads.late.probability import logistic_fit, logit, sigmoid
from fusion_heads.late.registry import rule
from fusion_heads.late.rules.nms import nms

if TYPE_CHECKING:
    from fusion_heads.maps.views import Masks
    from fusion_heads.metrics.matching import Matches

REACH = 0.1
WEIGHTS = ("trust", "offset", "absent", "visible", "inside", "around", "overlap")


def fit(
    match: Callable[[Detections], "Matches"],
    sources: Sequence[Detections],
    masks: "Masks",
    reach: float = REACH,
    **fixed: float,
) -> dict[str, float]:
    """Logistic regression, in which each class counts as much as it does in the mean AP."""
    table = nms(sources)
    matches = match(table)
    objects = matches.truth.labels[~matches.truth.ignore]
    counts = np.bincount(objects, minlength=table.labels.max(initial=0) + 1) + 1.0
    importance = len(objects) / len(matches.truth.classes) / counts[matches.labels]
    held = {WEIGHTS.index(name): value for name, value in fixed.items()}
    weights = logistic_fit(evidence(table, masks, reach)[matches.rows], matches.hit, importance, fixed=held)
    return dict(zip(WEIGHTS, weights.round(3).tolist(), strict=True))


@rule("context", masks=True, fit=fit)
def context(
    sources: Sequence[Detections],
    masks: "Masks",
    reach: float = REACH,
    trust: float = 0.6,
    offset: float = -1.1,
    absent: float = -5.0,
    visible: float = -2.9,
    inside: float = 2.4,
    around: float = -0.5,
    overlap: float = 5.3,
) -> Detections:
    """`reach` is the longest shift, as a fraction of the width. The other options weigh the columns of `evidence`.

    Several sources are first merged by `nms`. No box is added or moved.
    """
    table, weights = nms(sources), [trust, offset, absent, visible, inside, around, overlap]
    return replace(table, scores=sigmoid(evidence(table, masks, reach) @ weights), posteriors=None)


def evidence(table: Detections, masks: "Masks", reach: float) -> np.ndarray:
    """[N, 7]: the score's logit, 1, whether the class's mask is empty and, if not, how the box lies on it."""
    from fusion_heads.maps.realignment import Realignment  # OpenCV is slow to import, and no other rule needs it
    from fusion_heads.maps.views import in_views

    if not 0 <= reach <= 1:
        raise InputError(f"reach must be from 0 to 1, not {reach}.")
    columns = np.zeros((len(table), len(WEIGHTS)))
    columns[:, 0], columns[:, 1:3] = logit(table.scores), 1
    for view, rows, found in in_views(table, masks):
        for label, mask in view.read().items():
            if (own := found.labels == label).any() and mask.any():
                boxes = found.boxes[own]
                aligned = Realignment(mask, boxes, found.scores[own], reach)
                on = aligned.fit(boxes, aligned.best[None])
                shares = np.column_stack([np.ones(len(boxes)), on.inside, on.around, aligned.overlaps(boxes)])
                columns[rows[own], 2], columns[rows[own], 3:] = 0, on.visible * shares
    return columns
