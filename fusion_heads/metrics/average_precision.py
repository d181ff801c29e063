"""Average precision at IoU 0.5, in its three common readings of the precision-recall curve."""

import numpy as np

from fusion_heads.metrics.matching import Matches

# The recalls at which precision is read, computed as each protocol's tools do; None is the area under the curve.
RECALLS = {"voc07": np.arange(0, 1.001, 0.1), "voc": None, "coco": np.linspace(0, 1, 101)}


def class_precisions(matches: Matches, weights: np.ndarray, protocol: str) -> dict[int, float]:
    """AP in percent for each category that has an object."""
    result = {}
    for category in matches.truth.classes:
        hits, false, objects = matches.curve(category, weights)
        if objects:
            recall, points = hits / objects, RECALLS[protocol]
            envelope = np.maximum.accumulate((hits / (hits + false))[::-1])[::-1]
            if points is None:
                result[category] = 100 * float(np.diff(recall, prepend=0) @ envelope)
            else:
                result[category] = 100 * float(np.append(envelope, 0)[recall.searchsorted(points)].mean())
    return result
