"""Simulated faults of masks: the protocol's shift of each class, and worse ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.layers import unpacked
from fusion_heads.errors import InputError
from fusion_heads.maps.shifts import NO_SHIFT, random_shift, shifted

ClassMasks = dict[int, np.ndarray]  # layer number -> [H, W] bool; a layer that is left out is empty
OtherMasks = Callable[[np.random.Generator], np.ndarray]
_SWEPT_FAULTS = ("each-object", "missing-and-false", "other-image")
MASK_FAULTS = (*_SWEPT_FAULTS, "realistic", "half-wrong", "missing-layers", "one-layer", "empty")
SENSOR_FAULTS = ("dark", "noisy", "shifted")  # what a sweep tries on any other modality
# What a sweep tries on masks, as arguments of Misalignment.
CONDITIONS: dict[str, dict[str, Any]] = {
    **{f"shift {size:g}%": {"shift": (size / 100, size / 100)} for size in (0, 2.5, 5, 10, 15, 20)},
    **{fault: {"fault": fault} for fault in _SWEPT_FAULTS},
}
_SPOILED = 0.25  # the share of objects that vanish, and the share that are copied
_STRAY = 0.1  # the share of absent layers that gain a copy
_JITTER = 0.015  # the longest shift of one object in the realistic setting, as a fraction of the width
_GRID = 128  # the cells across a frame, on which the realistic setting draws its outlines


@dataclass(frozen=True)
class Misalignment:
    """Moves each layer's mask on its own, in a random direction, by a length within `shift` times the width.

    By default nothing moves. With a `seed` the result depends on it and on the frame's number alone. Without one it is
    fresh each time.

    `fault` adds one of these, in which an object is a connected part of a mask:
    - `each-object`: every object moves on its own.
    - `missing-and-false`: a quarter of the objects vanish, a quarter are copied to a random place, and one in ten
      absent layers gains such a copy.
    - `realistic`: as `missing-and-false`. Every object also moves a little on its own, and outlines are coarsened.
    - `other-image`: the masks are those of another frame.
    - `half-wrong`: in half of the frames, they are those of another frame.
    - `missing-layers`: each layer is empty in half of the frames.
    - `one-layer`: all layers but the first are empty.
    - `empty`: all layers are empty.
    """

    shift: tuple[float, float] = NO_SHIFT
    fault: str | None = None
    seed: int | None = 0

    def __post_init__(self) -> None:
        if np.shape(self.shift) != (2,) or not 0 <= self.shift[0] <= self.shift[1] <= 1:
            raise InputError("maps.shift must be the shortest and longest shift, as fractions of the width.")
        if self.fault not in (None, *MASK_FAULTS):
            raise InputError(f"maps.fault is {self.fault!r}. Use {', '.join(MASK_FAULTS)}.")

    def apply(self, packed: np.ndarray, layers: int, frame_number: int, other: OtherMasks | None = None) -> ClassMasks:
        """The masks of `packed`, which has this many `layers`. `other` draws packed masks from another frame."""
        seed = np.random.randint(2**31) if self.seed is None else [self.seed, frame_number]
        rng = np.random.default_rng(seed)
        height, width = packed.shape[:2]

        def draw(lengths: tuple[float, float] = self.shift) -> tuple[int, int]:
            return random_shift(rng, rng.uniform(*lengths) * width)

        shifts = [draw() for _ in range(layers)]
        if self.fault == "other-image" or (self.fault == "half-wrong" and rng.random() < 0.5):
            if other is None:
                raise InputError(f"maps.fault {self.fault!r} needs a dataset. Give it in dataset.maps.")
            packed = cv2.resize(other(rng), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        masks = {number: mask for number, mask in unpacked(packed).items() if self._keeps(number, rng)}
        if self.fault == "each-object":
            return {number: _scattered(mask, draw) for number, mask in masks.items()}
        if self.fault in ("missing-and-false", "realistic"):
            masks = _missing_and_false(masks, layers, rng)
        if self.fault == "realistic":
            masks = {number: _coarsened(_scattered(mask, lambda: draw((0, _JITTER)))) for number, mask in masks.items()}
        return {number: shifted(mask, *shifts[number - 1]) for number, mask in masks.items()}

    def _keeps(self, layer: int, rng: np.random.Generator) -> bool:
        if self.fault == "missing-layers":
            return rng.random() < 0.5
        if self.fault == "one-layer":
            return layer == 1
        return self.fault != "empty"


def _coarsened(mask: np.ndarray) -> np.ndarray:
    """Drawn on a grid, each of whose cells is filled if the mask covers a third of it."""
    height, width = mask.shape
    columns = min(_GRID, width)
    rows = max(1, round(columns * height / width))
    shares = cv2.resize(mask.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
    cells = (shares > 1 / 3).astype(np.uint8)
    return cv2.resize(cells, (width, height), interpolation=cv2.INTER_NEAREST_EXACT).view(bool)


def _scattered(mask: np.ndarray, draw: Callable[[], tuple[int, int]]) -> np.ndarray:
    moved = np.zeros_like(mask)
    for pixels in _objects(mask):
        _paint(moved, pixels + draw()[::-1])
    return moved


def _missing_and_false(masks: ClassMasks, layers: int, rng: np.random.Generator) -> ClassMasks:
    objects = [(label, pixels) for label, mask in masks.items() for pixels in _objects(mask)]
    if not objects:
        return masks
    shape = next(iter(masks.values())).shape
    kept = [one for one in objects if rng.random() >= _SPOILED]
    copied = [one for one in objects if rng.random() < _SPOILED]
    absent = [label for label in range(1, layers + 1) if label not in masks]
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
