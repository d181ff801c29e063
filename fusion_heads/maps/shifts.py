"""Misalignment: moving an image by whole pixels."""

import numpy as np

SHIFT = (0.05, 0.1)  # the paper's shortest and longest shift of a mask, as fractions of the width
NO_SHIFT = (0.0, 0.0)


def random_shift(rng: np.random.Generator, length: float) -> tuple[int, int]:
    """(dx, dy) in a uniformly random direction."""
    angle = rng.uniform(0, 2 * np.pi)
    return round(length * np.cos(angle)), round(length * np.sin(angle))


def shifted(image: np.ndarray, dx: int, dy: int) -> np.ndarray:
    """`image` [H, W, ...] moved right by `dx` and down by `dy`, with zeros where nothing moves in."""
    moved = np.zeros_like(image)
    height, width = image.shape[:2]
    left, top = max(dx, 0), max(dy, 0)
    staying = image[max(-dy, 0) : max(height - dy, 0), max(-dx, 0) : max(width - dx, 0)]
    moved[top : top + staying.shape[0], left : left + staying.shape[1]] = staying
    return moved
