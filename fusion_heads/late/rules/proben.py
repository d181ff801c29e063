"""ProbEn as published (Chen et al., 2022): the product of the posteriors of confident detections."""

from collections.abc import Sequence

from fusion_heads.errors import InputError
from fusion_heads.late.registry import rule
from fusion_heads.late.rules.bayes import bayes
from fusion_heads.structures.detections import Detections


@rule("proben", search={"boxes": ("score", "variance")})
def proben(sources: Sequence[Detections], cut: float = 0.5, iou: float = 0.5, boxes: str = "score") -> Detections:
    """Scores under `cut` are dropped. The rest is `bayes` with no prior: background and every class are equally likely.

    The two go together. Without a prior, two agreeing scores under 0.5 would fuse to less than either.
    """
    if not 0 <= cut <= 1:
        raise InputError(f"cut must be from 0 to 1, not {cut}.")
    confident = [source[source.scores >= cut] for source in sources]
    posteriors = [source.posteriors for source in confident if len(source)]
    classes = min((1 if one is None else one.shape[1] - 1 for one in posteriors), default=1)
    return bayes(confident, classes / (classes + 1), iou, boxes)
