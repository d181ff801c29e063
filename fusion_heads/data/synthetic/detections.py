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
    count = 8 * frames
    frame, real = np.sort(rng.integers(frames, size=count)), rng.random(count) < 0.25
    height = rng.lognormal(4.4, 0.3, count).clip(30, 250)
    size = np.stack([0.41 * height, height], axis=1)
    corner = 6 + rng.random((count, 2)) * ([628, 500] - size)
    beside = 1 + np.flatnonzero((frame[1:] == frame[:-1]) & (rng.random(count - 1) < 0.25))
    step = rng.uniform(0.35, 1.2, (len(beside), 1)) * size[beside - 1] * [1, 0]
    corner[beside], size[beside] = corner[beside - 1] + step, size[beside - 1]
    boxes, label, shared = (
        np.hstack([corner, corner + size]),
        1 + rng.integers(classes, size=count),
        rng.normal(size=count),
    )

    sources = []
    for detector in detectors:
        fires = rng.random(count) < np.where(real, 1 - detector.blind, detector.clutter)
        # Now and then a second, looser box survives the detector's own NMS.
        rows = np.concatenate([np.flatnonzero(fires), np.flatnonzero(fires & (rng.random(count) < 0.2))])
        second = np.arange(len(rows)) >= fires.sum()
        evidence = (
            np.where(real[rows], detector.skill, -1.5) + shared[rows] + rng.normal(0, 1.3, len(rows)) - 4 * second
        )
        spread = detector.jitter * (1 + 2 * second) * (0.7 + 1 / (1 + np.exp(evidence)))
        moved = boxes[rows] + rng.normal(size=(len(rows), 4)).clip(-3, 3) * spread[:, None] * np.tile(size[rows], 2)
        moved[:, 2:] = np.maximum(moved[:, 2:], moved[:, :2] + 2)
        scores = 1 / (1 + np.exp(-evidence / detector.temperature))
        sources.append(Detections(frame[rows], moved, scores, label[rows])[scores >= detector.cut])

    ids, none = np.arange(frames), np.zeros(real.sum(), dtype=np.int64)
    names = {key: "person" if key == 1 else f"class {key}" for key in range(1, classes + 1)}
    sizes = np.tile([640.0, 512.0], (frames, 1))
    truth = Labels(Path("generated"), names, ids, sizes, ids, {}, frame[real], boxes[real], label[real], none > 0, none)
    return truth, sources
