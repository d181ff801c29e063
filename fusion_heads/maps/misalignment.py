"""Simulated faults of masks: the protocol's shift of each class, and worse ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from fusion_heads.compat.opencv import cv2
from fusion_heads.errors import InputError
from fusion_heads.maps.shifts import SHIFT, random_shift, shifted

ClassMasks = dict[int, np.ndarray]  # category id -> [H, W] bool; a class that is left out has an empty mask
OtherMasks = Callable[[np.random.Generator], np.ndarray]
MASK_FAULTS = ("each-object", "missing-and-false", "other-image")
SENSOR_FAULTS = ("dark", "noisy", "shifted")  # what a sweep tries on any other modality
# What a sweep tries on masks, as arguments of Misalignment.
CONDITIONS: dict[str, dict[str, Any]] = {
    **{f"shift {size:g}%": {"shift": (size / 100, size / 100)} for size in (0, 2.5, 5, 10, 15, 20)},
    **{fault: {"fault": fault} for fault in MASK_FAULTS},
}
_SPOILED = 0.25  # the share of objects that vanish, and the share that are copied
_STRAY = 0.1  # the share of absent classes that gain a copy


@dataclass(frozen=True)
class Misalignment:
    """Moves each class's mask on its own, in a random direction, by a length within `shift` times the width.

    With a `seed` the result depends on it and on the frame's number alone. Without one it is fresh each time.

    `fault` adds one of these, in which an object is a connected part of a mask:
    - `each-object`: every object moves on its own.
    - `missing-and-false`: a quarter of the objects vanish, a quarter are copied to a random place, and one in ten
      absent classes gains such a copy.
    - `other-image`: the masks are those of another frame.
    """

    shift: tuple[float, float] = SHIFT
    fault: str | None = None
    seed: int | None = 0

    def __post_init__(self) -> None:
        if np.shape(self.shift) != (2,) or not 0 <= self.shift[0] <= self.shift[1] <= 1:
            raise InputError("maps.shift must be the shortest and longest shift, as fractions of the width.")
        if self.fault not in (None, *MASK_FAULTS):
            raise InputError(f"maps.fault is {self.fault!r}. Use {', '.join(MASK_FAULTS)}.")

    def apply(self, packed: np.ndarray, classes: int, frame_number: int, other: OtherMasks | None = None) -> ClassMasks:
        """Bit k of `packed` [H, W] is category k + 1. `other` draws such masks from another frame."""
        seed = np.random.randint(2**31) if self.seed is None else [self.seed, frame_number]
        rng = np.random.default_rng(seed)

        def draw() -> tuple[int, int]:
            return random_shift(rng, rng.uniform(*self.shift) * packed.shape[1])

        shifts = [draw() for _ in range(classes)]
        if self.fault == "other-image":
            if other is None:
                raise InputError("maps.fault 'other-image' needs a dataset. Give it in dataset.maps.")
            packed = cv2.resize(other(rng), packed.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        present = np.bitwise_or.reduce(packed, axis=None)
        masks = {bit + 1: (packed & (1 << bit)) != 0 for bit in range(classes) if (present >> bit) & 1}
        if self.fault == "each-object":
            return {label: _scattered(mask, draw) for label, mask in masks.items()}
        if self.fault == "missing-and-false":
            masks = _missing_and_false(masks, classes, rng)
        return {label: shifted(mask, *shifts[label - 1]) for label, mask in masks.items()}


def _scattered(mask: np.ndarray, draw: Callable[[], tuple[int, int]]) -> np.ndarray:
    moved = np.zeros_like(mask)
    for pixels in _objects(mask):
        _paint(moved, pixels + draw()[::-1])
    return moved


def _missing_and_false(masks: ClassMasks, classes: int, rng: np.random.Generator) -> ClassMasks:
    objects = [(label, pixels) for label, mask in masks.items() for pixels in _objects(mask)]
    if not objects:
        return masks
    shape = next(iter(masks.values())).shape
    kept = [one for one in objects if rng.random() >= _SPOILED]
    copied = [one for one in objects if rng.random() < _SPOILED]
    absent = [label for label in range(1, classes + 1) if label not in masks]
    copied += [(label, objects[rng.integers(len(objects))][1]) for label in absent if rng.random() < _STRAY]
    false = [(label, pixels - pixels.mean(axis=0).astype(int) + rng.integers(shape)) for label, pixels in copied]
    spoiled: ClassMasks = {}
    for label, pixels in kept + false:
        _paint(spoiled.setdefault(label, np.zeros(shape, bool)), pixels)
    return spoiled


def _objects(mask: np.ndarray) -> Iterator[np.ndarray]:
    """The (y, x) [P, 2] of each connected part."""
    parts, _ = ndimage.label(mask)
    for number, window in enumerate(ndimage.find_objects(parts), 1):
        yield np.argwhere(parts[window] == number) + np.array([window[0].start, window[1].start])


def _paint(mask: np.ndarray, pixels: np.ndarray) -> None:
    inside = ((pixels >= 0) & (pixels < mask.shape)).all(axis=1)
    rows, columns = pixels[inside].T
    mask[rows, columns] = True
