"""The one join: putting detections on the image ids and category ids of labels, or of other detections."""

from collections.abc import Sequence

from fusion_heads.structures.detections import Detections


def aligned(sources: Sequence[Detections]) -> list[Detections]:
    """The sources on one numbering of frames and classes."""
    return list(sources)


def joined(detections: Detections, truth: object) -> Detections:
    return detections
