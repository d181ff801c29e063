"""Scoring detections again by masks that are out of place.

log-odds = trust * logit(score) + offset + the weighted evidence of the class's mask, once that is moved back
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.late.probability import logistic_fit, logit, sigmoid
from fusion_heads.late.registry import Matcher, rule
from fusion_heads.late.rules.nms import nms
from fusion_heads.structures.detections import Detections

if TYPE_CHECKING:
    from fusion_heads.maps.views import Masks

REACH = 0.1
COEFFICIENTS = ("trust", "offset", "absent", "visible", "inside", "around", "overlap", "beaten", "proposed", "doubt")


def fit(
    match: Matcher,
    sources: Sequence[Detections],
    masks: "Masks",
    reach: float = REACH,
    propose: bool = False,
    **fixed: float,
) -> dict[str, float]:
    """Logistic regression, in which each class counts as much as it does in the mean AP."""
    detections, design = _candidates(sources, masks, reach, propose)
    matches = match(detections)
    objects = matches.truth.labels[~matches.truth.ignore]
    counts = np.bincount(objects, minlength=detections.labels.max(initial=0) + 1) + 1.0
    importance = len(objects) / len(matches.truth.classes) / counts[matches.labels]
    held = {COEFFICIENTS.index(name): value for name, value in fixed.items()}
    coefficients = logistic_fit(design[matches.rows], matches.hit, importance, fixed=held)
    return dict(zip(COEFFICIENTS if propose else COEFFICIENTS[:-2], coefficients.round(3).tolist(), strict=False))


@rule("context", masks=True, fit=fit)
def context(
    sources: Sequence[Detections],
    masks: "Masks",
    reach: float = REACH,
    propose: bool = False,
    trust: float = 0.7,
    offset: float = -1.4,
    absent: float = -4.3,
    visible: float = -2.9,
    inside: float = 1.2,
    around: float = -1.0,
    overlap: float = 7.3,
    beaten: float = -1.3,
    proposed: float = 1.7,
    doubt: float = -1.7,
) -> Detections:
    """Several sources are first merged by `nms`. `reach` and `propose` are those of `mask_evidence`.

    The other options weigh that evidence. Their defaults were fitted on isaid1500's validation split.
    """
    detections, design = _candidates(sources, masks, reach, propose)
    coefficients = [trust, offset, absent, visible, inside, around, overlap, beaten, proposed, doubt]
    return replace(detections, scores=sigmoid(design @ coefficients), posteriors=None)


def _candidates(
    sources: Sequence[Detections], masks: "Masks", reach: float, propose: bool
) -> tuple[Detections, np.ndarray]:
    """The boxes to score, and a column for each of `COEFFICIENTS`."""
    from fusion_heads.maps.evidence import mask_evidence  # OpenCV is slow to import, and no other rule needs it

    if not 0 <= reach <= 1:
        raise InputError(f"reach must be from 0 to 1, not {reach}.")
    detections, evidence = mask_evidence(nms(sources), masks, reach, propose)
    return detections, np.column_stack([logit(detections.scores), np.ones(len(detections)), evidence])
