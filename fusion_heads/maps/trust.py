"""How far each class's masks can be trusted, judged from the detections alone.

A detection is true about as often as its score says, and a good mask that has been moved back has an object under
every true one. So a class's agreement is the number of its detections that the mask confirms, over the sum of their
scores. It is near 0 for masks that are wrong, missing or out of reach.
"""

import numpy as np

from fusion_heads.maps.evidence import Evidence

_CONFIRMED = 0.6  # the IoU with an object of the mask
_CHANCE, _CONVINCING = 0.1, 0.5  # the agreements between which trust rises
# Never all, so that a detection that the mask misses keeps a part of its score, and so its rank among its like.
_MOST = 0.9
# In sure detections: how strongly a class is drawn to the agreement of all classes, and that to none.
_TO_ALL_CLASSES, _TO_NONE = 6.0, 0.3


def mask_trust(evidence: Evidence) -> np.ndarray:
    """[N] from 0 to 1: the trust in each detection's class. It is 0 for a class that has no mask in any frame."""
    _, classes = np.unique(evidence.detections.labels, return_inverse=True)
    is_absent = evidence.column("absent") > 0
    has_masks = np.bincount(classes, ~is_absent) > 0
    visible = np.where(is_absent, 1, evidence.column("visible"))  # 0 for a proposed box, which is no witness
    weights = _weights(evidence, classes, visible)
    confirmed = np.bincount(classes, weights * (evidence.column("overlap") > _CONFIRMED * visible))
    expected = np.bincount(classes, weights * evidence.detections.scores)

    of_all_classes = confirmed[has_masks].sum() / (expected[has_masks].sum() + _TO_NONE)
    agreement = (confirmed + _TO_ALL_CLASSES * of_all_classes) / (expected + _TO_ALL_CLASSES)
    trust = np.interp(agreement, [_CHANCE, _CONVINCING], [0, _MOST])
    return np.where(has_masks, trust, 0)[classes]


def _weights(evidence: Evidence, classes: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """Sure detections count most. One class in one frame has one mask, so together they count as their best does."""
    weights = visible * evidence.detections.scores**2
    _, masks = np.unique(np.column_stack([classes, evidence.view_numbers]), axis=0, return_inverse=True)
    best = np.zeros(len(weights))
    np.maximum.at(best, masks, weights)
    return weights * best[masks] / np.maximum(np.bincount(masks, weights)[masks], 1e-12)
