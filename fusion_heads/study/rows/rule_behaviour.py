"""What a late rule does to fixed, generated detections, in a few figures. A changed rule shows as changed figures."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.late import fuse
from fusion_heads.late.fitting import calibrate_rule
from fusion_heads.late.registry import find_rule
from fusion_heads.maps.shifts import shifted
from fusion_heads.metrics import Labels, Metric
from fusion_heads.structures.detections import Detections

_FRAMES, _CLASSES = 16, 2


def rule_behaviour(rule: str, options: Mapping[str, Any], sources: int, calibrated: bool) -> str:
    truth, generated = simulate(_FRAMES, [SimulatedDetector()] * sources, seed=0, classes=_CLASSES)
    detections = [_with_uncertainty(source) for source in generated]
    masks = _shifted_masks(truth) if find_rule(rule).masks else None
    try:
        if calibrated:
            named = {str(number): source for number, source in enumerate(detections)}
            calibration = calibrate_rule(truth, named, Metric("voc"), rule, options, masks)
            fused = fuse(detections, calibration=calibration, masks=masks)
        else:
            fused = fuse(detections, rule, masks=masks, **options)
    except Exception as error:  # a user's rule may work on their own data alone
        return f"raises {type(error).__name__}"
    sums = [fused.scores.sum(), fused.scores**2 @ fused.labels, fused.scores @ fused.boxes.mean(axis=1) / 100]
    # A fit ends a little differently on each kind of processor.
    decimals = 1 if calibrated else 5
    return f"{len(fused)} boxes, sums " + " ".join(f"{value:.{decimals}f}" for value in sums)


def _with_uncertainty(source: Detections) -> Detections:
    """Posteriors and variances, as our detectors give them, so that a rule's use of them shows too."""
    rest = 1 - source.scores
    posteriors = np.column_stack([0.8 * rest, *[0.2 * rest] * _CLASSES])
    posteriors[np.arange(len(source)), source.labels] = source.scores
    return replace(source, posteriors=posteriors, variances=np.outer(1 + rest, [1, 2, 3, 4]))


def _shifted_masks(truth: Labels) -> dict[Any, np.ndarray]:
    masks = np.zeros((_FRAMES, 512, 640, _CLASSES), bool)
    for frame, (x1, y1, x2, y2), label in zip(truth.frame, truth.boxes.clip(0).astype(int), truth.labels, strict=True):
        masks[frame, y1:y2, x1:x2, label - 1] = True
    return {image: shifted(mask, 20, -12) for image, mask in zip(truth.images.tolist(), masks, strict=True)}
