"""The promises that a rule makes, tried on generated detections."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.late.fitting import calibrate_rule
from fusion_heads.late.registry import Rule, find_rule
from fusion_heads.metrics.scoring import Metric
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.ground_truth import Labels

_FRAMES = 30
Fuse = Callable[[Sequence[Detections]], Detections]


def check_rule(name: str, **options: Any) -> dict[str, str | None]:
    """Each promise, and how the rule breaks it, or None if it keeps it. A fitted rule is first fitted."""
    chosen = find_rule(name)
    chosen.options(options)
    checks = {"score range": _score_range, "empty input": _empty_input, "order of sources": _order_of_sources}
    if chosen.has_state:  # it learns whom to trust, by position
        del checks["order of sources"]
    checks |= {"order of rows": _order_of_rows, "no mutation": _no_mutation, "images apart": _images_apart}
    if not chosen.images_apart:
        del checks["images apart"]
    if chosen.one_vote:
        checks["one vote a source"] = _one_vote
    outcomes: dict[str, str | None] = {}
    for promise, check in checks.items():
        try:
            outcomes[promise] = check(*_ready(chosen, options))
        except Exception as error:  # a crash is one of the ways to break a promise
            outcomes[promise] = f"it raised {type(error).__name__}: {error}"
    return outcomes


def _ready(chosen: Rule, options: dict[str, Any]) -> tuple[Fuse, list[Detections]]:
    """The rule as a function of the sources alone, and fresh sources."""
    labels, sources = simulate(_FRAMES, [SimulatedDetector()] * 3, seed=0, classes=2)
    masks = _masks(labels) if chosen.masks else None
    if not chosen.has_state:
        return partial(chosen.call, masks=masks, options=chosen.options(options)), sources
    named = {str(index): source for index, source in enumerate(sources)}
    calibration = calibrate_rule(labels, named, Metric("coco"), chosen.name, chosen.options(options), masks)
    fitted = partial(chosen.call, masks=masks, options=chosen.options(options), state=calibration.states[chosen.name])
    return fitted, calibration.apply(sources)


def _masks(labels: Labels) -> dict[Any, Any]:
    masks = [np.zeros((int(height), int(width), len(labels.classes)), bool) for width, height in labels.sizes]
    for frame, (x1, y1, x2, y2), label in zip(
        labels.frame, labels.boxes.clip(0).astype(int), labels.labels, strict=True
    ):
        masks[frame][y1:y2, x1:x2, label - 1] = True
    return dict(zip(labels.images.tolist(), masks, strict=True))


def _score_range(fuse: Fuse, sources: list[Detections]) -> str | None:
    for given in (sources, [replace(source, scores=source.scores.round()) for source in sources]):
        fused = fuse(given)
        if not ((fused.scores >= 0) & (fused.scores <= 1)).all() or not np.isfinite(fused.boxes).all():
            return "scores from 0 to 1, those two included, must give finite boxes and scores from 0 to 1"
    return None


def _empty_input(fuse: Fuse, sources: list[Detections]) -> str | None:
    empty = replace(sources[0][:0], seen=sources[0].image[:0])
    if len(fuse([empty] * len(sources))):
        return "empty sources must give an empty result"
    fuse([*sources[:-1], empty])
    return None


def _order_of_sources(fuse: Fuse, sources: list[Detections]) -> str | None:
    return None if _same(fuse(sources), fuse(sources[::-1])) else "reordering the sources changed the result"


def _order_of_rows(fuse: Fuse, sources: list[Detections]) -> str | None:
    turned = [source[::-1] for source in sources]
    return None if _same(fuse(sources), fuse(turned)) else "reordering a source's detections changed the result"


def _no_mutation(fuse: Fuse, sources: list[Detections]) -> str | None:
    before = copy.deepcopy(sources)
    fuse(sources)
    kept = len(before) == len(sources) and all(map(np.array_equal, map(_rows, before), map(_rows, sources)))
    return None if kept else "it changed its input"


def _images_apart(fuse: Fuse, sources: list[Detections]) -> str | None:
    alone = concatenate([fuse([source[source.image == image] for source in sources]) for image in range(_FRAMES)])
    same = _same(fuse(sources), alone)
    return None if same else "images fused one by one, as under mim test, differ from images fused together"


def _one_vote(fuse: Fuse, sources: list[Detections]) -> str | None:
    doubled = [
        concatenate([sources[0], replace(sources[0], scores=sources[0].scores * 0.9)]),
        *copy.deepcopy(sources[1:]),
    ]
    same = _same(fuse(sources), fuse(doubled))
    return None if same else "a weaker copy of a source's box changed the result; if that is meant, set one_vote=False"


def _rows(detections: Detections) -> np.ndarray:
    return np.column_stack([detections.image, detections.labels, detections.boxes, detections.scores])


def _same(a: Detections, b: Detections) -> bool:
    first, second = (rows[np.lexsort(rows.round(5).T[::-1])] for rows in (_rows(a), _rows(b)))
    return first.shape == second.shape and np.allclose(first, second)
