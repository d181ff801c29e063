"""Average precision, in its three common readings of the precision-recall curve."""

from collections.abc import Iterable, Iterator

import numpy as np

from fusion_heads.metrics.matching import Matches, match
from fusion_heads.metrics.protocol import Protocol
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels

COCO_IOUS = np.linspace(0.5, 0.95, 10)
_TINY = 1e-300


class AveragePrecision(Protocol):
    key = "AP50"
    # Where precision is read, rounded as the protocol's own tools round them. None is the area under the curve.
    recalls: np.ndarray | None = None

    def headlines(self, matches: Matches, weights: np.ndarray | None) -> np.ndarray:
        by_class = class_precisions(matches, weights, self.recalls)
        classes = np.isfinite(by_class).sum(axis=1)
        return np.nansum(by_class, axis=1) / np.where(classes > 0, classes, np.nan)

    def details(self, levels: list[Matches]) -> dict[str, float]:
        [by_class] = class_precisions(levels[0], None, self.recalls).tolist()
        named = zip(levels[0].truth.classes.values(), by_class, strict=True)
        return {f"AP50/{name}": value for name, value in named if not np.isnan(value)}


class Voc(AveragePrecision):
    title = "voc AP (%)"

    def match(self, truth: Labels, detections: Detections, ious: Iterable[float]) -> Iterator[Matches]:
        return match(truth, detections, voc=True, ious=ious)


class Voc07(Voc):
    title = "voc07 AP (%)"
    recalls = np.arange(0, 1.001, 0.1)


class CocoAP(AveragePrecision):
    title = "coco AP (%)"
    capped = True
    recalls = np.linspace(0, 1, 101)

    def ious(self) -> Iterable[float]:
        return COCO_IOUS

    def details(self, levels: list[Matches]) -> dict[str, float]:
        by_iou = [float(self.headlines(matches, None)[0]) for matches in levels]
        return {"AP": float(np.mean(by_iou)), "AP75": by_iou[5]} | super().details(levels)


def class_precisions(matches: Matches, weights: np.ndarray | None, recalls: np.ndarray | None) -> np.ndarray:
    """[R, K] AP in percent; NaN for a class with no object."""
    counter = matches.counter
    hits, detections, objects = counter.counts(weights)
    precisions = np.where(objects > 0, 0.0, np.nan)
    if not hits.size:
        return precisions
    classes = counter.hit_class[counter.starts]

    # The best precision at this recall or a higher one. Lifting each class above the next lets one pass do them all.
    lift = np.arange(2.0 * len(classes) - 2, -1, -2).repeat(counter.lengths)
    envelope = hits / np.maximum(detections, _TINY)
    envelope += lift
    np.maximum.accumulate(envelope[:, ::-1], axis=1, out=envelope[:, ::-1])
    envelope -= lift

    # Each hit holds its precision over the stretch of recall that it adds.
    recall = hits / np.maximum(objects.take(classes, axis=1), _TINY).repeat(counter.lengths, axis=1)
    reached = recall if recalls is None else _points_reached(recall, recalls)
    added = np.empty_like(reached)
    np.subtract(reached[:, 1:], reached[:, :-1], out=added[:, 1:])
    added[:, counter.starts] = reached[:, counter.starts]
    envelope *= added
    points = 1 if recalls is None else len(recalls)
    precisions[:, classes] += 100 * (np.add.reduceat(envelope, counter.starts, axis=1) / points)
    return precisions


def _points_reached(recall: np.ndarray, points: np.ndarray) -> np.ndarray:
    """How many of the evenly spaced `points` are at or under each recall. Only the nearest needs comparing."""
    nearest = (recall * (len(points) - 1) + 0.5).astype(np.intp)
    return nearest + (points.take(nearest) <= recall)
