"""The default: `consensus` with constants that ask for more agreement, and with the sources' boxes averaged."""

from collections.abc import Sequence

from fusion_heads.late.clusters import IOUS, SEARCHED_BOXES
from fusion_heads.late.registry import rule
from fusion_heads.late.rules.consensus import consensus
from fusion_heads.late.sources import Weights
from fusion_heads.structures.detections import Detections


@rule("blend", search={"boxes": SEARCHED_BOXES, "iou": IOUS, "power": (1.0, 1.5, 3.0), "sigma": (0.5, 2.0, 8.0)})
def blend(
    sources: Sequence[Detections],
    power: float = 1.5,
    sigma: float = 2.0,
    iou: float = 0.5,
    boxes: str = "score",
    weights: Weights = None,
) -> Detections:
    """A power between the mean, which suits ensembles, and the maximum, which suits sensors that fail apart.

    Scores of different detectors do not say whose box is better, so no box is taken alone. The decay is mild enough
    to spare true neighbours in a crowd.
    """
    return consensus(sources, power, sigma, iou, boxes, weights)
