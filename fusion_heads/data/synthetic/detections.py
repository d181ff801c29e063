"""Generated labels and detector outputs, with no images, for choosing, checking and timing late-fusion rules."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels


@dataclass(frozen=True)
class SimulatedDetector:
    """How a simulated detector behaves."""

    blind: float = 0.15  # the share of objects that it cannot see
    skill: float = 3.0  # mean evidence for an object that it sees, against -1.5 for clutter
    jitter: float = 0.07  # box error, as a share of the box
    clutter: float = 0.5  # the share of the scene's look-alikes that it fires on
    temperature: float = 1.0  # under 1 is overconfident
    cut: float = 0.01  # the lowest score that it reports


def random_detector(rng: np.random.Generator) -> SimulatedDetector:
    return SimulatedDetector(
        blind=rng.uniform(0.02, 0.35),
        skill=rng.uniform(1.5, 4),
        jitter=rng.uniform(0.04, 0.11),
        clutter=rng.uniform(0.2, 0.7),
        temperature=rng.uniform(0.5, 2),
        cut=rng.choice([0.001, 0.01, 0.05, 0.1, 0.3]),
    )


def simulate(
    frames: int, detectors: list[SimulatedDetector], seed: int, classes: int = 1
) -> tuple[Labels, list[Detections]]:
    """640x512 frames with about two upright objects, some side by side, and six look-alikes each.

    Detectors share part of their evidence, as they do when an object is hard for everyone.
    """
    rng = np.random.default_rng(seed)
    candidates = _candidates(rng, frames, classes)
    sources = [_detect(rng, detector, candidates) for detector in detectors]
    real, images = candidates.is_object, np.arange(frames)
    labels = Labels(
        path=Path("generated"),
        classes={key: "person" if key == 1 else f"class {key}" for key in range(1, classes + 1)},
        images=images,
        sizes=np.tile([640.0, 512.0], (frames, 1)),
        videos=images,
        tags={},
        frame=candidates.frame[real],
        boxes=candidates.boxes[real],
        labels=candidates.labels[real],
        ignore=np.zeros(real.sum(), dtype=bool),
        occlusion=np.zeros(real.sum(), dtype=np.int64),
    )
    return labels, sources


@dataclass(frozen=True)
class _Candidates:
    """The objects and their look-alikes."""

    frame: np.ndarray  # [N]
    is_object: np.ndarray  # [N]
    boxes: np.ndarray  # [N, 4]
    sizes: np.ndarray  # [N, 2]
    labels: np.ndarray  # [N]
    evidence: np.ndarray  # [N] the part that every detector shares


def _candidates(rng: np.random.Generator, frames: int, classes: int) -> _Candidates:
    """Records hold each rule's output on these, so the draws here and in `_detect` must keep their order."""
    count = 8 * frames
    frame = np.sort(rng.integers(frames, size=count))
    is_object = rng.random(count) < 0.25
    height = rng.lognormal(4.4, 0.3, count).clip(30, 250)
    size = np.stack([0.41 * height, height], axis=1)
    corner = 6 + rng.random((count, 2)) * ([628, 500] - size)

    beside = 1 + np.flatnonzero((frame[1:] == frame[:-1]) & (rng.random(count - 1) < 0.25))
    step = rng.uniform(0.35, 1.2, (len(beside), 1)) * size[beside - 1] * [1, 0]
    corner[beside] = corner[beside - 1] + step
    size[beside] = size[beside - 1]

    labels = 1 + rng.integers(classes, size=count)
    return _Candidates(frame, is_object, np.hstack([corner, corner + size]), size, labels, rng.normal(size=count))


def _detect(rng: np.random.Generator, detector: SimulatedDetector, candidates: _Candidates) -> Detections:
    count = len(candidates.frame)
    fires = rng.random(count) < np.where(candidates.is_object, 1 - detector.blind, detector.clutter)
    # Now and then a second, looser box survives the detector's own NMS.
    fires_twice = fires & (rng.random(count) < 0.2)
    rows = np.concatenate([np.flatnonzero(fires), np.flatnonzero(fires_twice)])
    is_second = np.arange(len(rows)) >= fires.sum()

    evidence = np.where(candidates.is_object[rows], detector.skill, -1.5) + candidates.evidence[rows]
    evidence += rng.normal(0, 1.3, len(rows))
    evidence[is_second] -= 4
    scores = 1 / (1 + np.exp(-evidence / detector.temperature))

    spread = detector.jitter * np.where(is_second, 3, 1) * (0.7 + 1 / (1 + np.exp(evidence)))
    error = rng.normal(size=(len(rows), 4)).clip(-3, 3) * spread[:, None] * np.tile(candidates.sizes[rows], 2)
    boxes = candidates.boxes[rows] + error
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2] + 2)
    return Detections(candidates.frame[rows], boxes, scores, candidates.labels[rows])[scores >= detector.cut]
