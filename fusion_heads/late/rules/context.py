"""Scoring detections again by masks that are out of place.

log-odds = trust * logit(score) + offset + the weighted evidence of the class's mask, once that is moved back

Where the detections show that a class's masks are poor, its scores stay the detector's own.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.late.probability import logistic_fit, logit, sigmoid
from fusion_heads.late.registry import Matcher, rule
from fusion_heads.late.rules.nms import nms
from fusion_heads.structures.detections import Detections, concatenate

if TYPE_CHECKING:
    from fusion_heads.maps.evidence import Evidence
    from fusion_heads.maps.views import Masks

REACH = 0.1
COEFFICIENTS = ("trust", "offset", "absent", "visible", "inside", "around", "overlap", "beaten", "proposed", "doubt")


def fit(
    match: Matcher,
    sources: Sequence[Detections],
    masks: "Masks",
    reach: float = REACH,
    propose: bool = False,
    everywhere: bool = True,
    judge: bool = True,
    **fixed: float,
) -> dict[str, float]:
    """Logistic regression, in which each class counts as much as it does in the mean AP."""
    evidence = _evidence(sources, masks, reach, propose, everywhere)
    detections, design = evidence.detections, _design(evidence)
    matches = match(detections)
    objects = matches.truth.labels[~matches.truth.ignore]
    counts = np.bincount(objects, minlength=detections.labels.max(initial=0) + 1) + 1.0
    importance = len(objects) / len(matches.truth.classes) / counts[matches.labels]
    held = {COEFFICIENTS.index(name): value for name, value in fixed.items()}
    coefficients = logistic_fit(design[matches.rows], matches.hit, importance, fixed=held)
    return dict(zip(COEFFICIENTS if propose else COEFFICIENTS[:-2], coefficients.round(3).tolist(), strict=False))


@rule("context", masks=True, fit=fit, images_apart=False)
def context(
    sources: Sequence[Detections],
    masks: "Masks",
    reach: float = REACH,
    propose: bool = False,
    everywhere: bool = True,
    judge: bool = True,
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
    """Several sources are first merged by `nms`. `reach`, `propose` and `everywhere` are those of `mask_evidence`.

    With `judge`, a score moves only as far as `mask_trust` trusts the masks of its class. The other options weigh the
    evidence. Their defaults were fitted on isaid1500's validation split.
    """
    from fusion_heads.maps.trust import mask_trust  # OpenCV is slow to import, and no other rule needs it

    evidence = _evidence(sources, masks, reach, propose, everywhere)
    coefficients = [trust, offset, absent, visible, inside, around, overlap, beaten, proposed, doubt]
    scores = sigmoid(_design(evidence) @ coefficients)
    if not judge:
        return replace(evidence.detections, scores=scores, posteriors=None)
    without_masks = np.where(evidence.column("proposed"), 0, evidence.detections.scores)
    share = mask_trust(evidence)
    judged = replace(evidence.detections, scores=share * scores + (1 - share) * without_masks, posteriors=None)
    return judged[(share > 0) | (evidence.column("proposed") == 0)]


def _evidence(
    sources: Sequence[Detections], masks: "Masks", reach: float, propose: bool, everywhere: bool
) -> "Evidence":
    from fusion_heads.maps.evidence import mask_evidence

    if not 0 <= reach <= 1:
        raise InputError(f"reach must be from 0 to 1, not {reach}.")
    merged = replace(nms(sources), seen=concatenate([source[:0] for source in sources]).seen)
    return mask_evidence(merged, masks, reach, propose, everywhere)


def _design(evidence: "Evidence") -> np.ndarray:
    """A column for each of `COEFFICIENTS`."""
    scores = evidence.detections.scores
    return np.column_stack([logit(scores), np.ones(len(scores)), evidence.columns])
