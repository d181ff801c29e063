"""Generated RGB-thermal scenes in which each sensor misses some objects."""

from pathlib import Path

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.files import replacing, write_text

HEIGHT, WIDTH = 96, 128
# Each class's outline in a unit box, and its width over its height. The order is that of the demo card.
_SHAPES = (
    (np.array([[0.5, 0], [1, 0.5], [0.5, 1], [0, 0.5]]), 0.6),
    (np.array([[0.5, 0], [1, 1], [0, 1]]), 1.0),
    (np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), 1.4),
)


def write_scenes(folder: Path, counts: dict[str, int], seed: int = 0) -> None:
    """Write `counts` (split -> frames) in the layout of the `demo` card."""
    for number, (split, count) in enumerate(counts.items()):
        for index in range(count):
            night = index % 2 == 1
            rgb, thermal, labels = scene(np.random.default_rng([seed, number, index]), night)
            name = f"{index:05d}{'N' if night else 'D'}"
            for sensor, image in (("vi", rgb), ("ir", thermal)):
                with replacing(folder / split / sensor / f"{name}.png") as scratch:
                    cv2.imencode(".png", image)[1].tofile(scratch)
            write_text(folder / split / "labels" / f"{name}.txt", "".join(f"{label}\n" for label in labels))


def scene(rng: np.random.Generator, night: bool) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The two images and YOLO's lines. At night half of the objects are unlit; by day half are no warmer."""
    rgb = cv2.resize(rng.uniform(0.1, 0.45, (3, 4, 3)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    thermal = cv2.resize(rng.uniform(0.1, 0.35, (3, 4)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    cell = np.array([WIDTH / 3, HEIGHT / 2])
    labels = []
    for place in rng.permutation(6)[: rng.integers(2, 5)]:
        label = rng.integers(len(_SHAPES))
        outline, aspect = _SHAPES[label]
        size = rng.uniform(20, 32) * np.array([aspect**0.5, aspect**-0.5])
        corner = cell * [place % 3, place // 3] + rng.uniform(0, 1, 2) * (cell - size)
        points = [(corner + outline * size).round().astype(np.int32)]
        missed = rng.random() < 0.5
        if not (missed and night):  # lit
            cv2.fillPoly(rgb, points, rng.uniform(0.55, 1, 3).tolist())
        if not missed or night:  # warm
            cv2.fillPoly(thermal, points, rng.uniform(0.55, 0.95))
        box = np.concatenate([corner + size / 2, size]) / [WIDTH, HEIGHT, WIDTH, HEIGHT]
        labels.append(f"{label} " + " ".join(f"{value:.5f}" for value in box))
    if night:
        rgb *= 0.45
    return _with_noise(rgb, rng), _with_noise(thermal, rng), labels


def _with_noise(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Eight bits, from values of 0 to 1."""
    noisy = image + rng.normal(0, 0.03, image.shape)
    return (255 * noisy.clip(0, 1)).astype(np.uint8)
