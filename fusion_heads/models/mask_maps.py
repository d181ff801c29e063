"""The transform from a frame's masks to the maps that a model sees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from fusion_heads.data.annotations import class_key
from fusion_heads.data.manifest import MASKS
from fusion_heads.errors import InputError
from fusion_heads.maps import probability_map
from fusion_heads.maps.shifts import SHIFT, random_shift, shifted


@TRANSFORMS.register_module()
class ProbabilityMaps(BaseTransform):
    """Replaces the `masks` in `images` by `maps`: 8 bits, with a channel for each of `classes`, or for every class.

    Each class's mask first moves on its own, in a random direction, by a length within `shift` times the width. With
    a `seed` the shifts depend on it and on `img_id` alone, so every method meets the same ones.
    Without one they are fresh each time.
    """

    def __init__(
        self,
        method: str,
        names: Sequence[str],
        classes: Sequence[str] | None = None,
        alpha: float = 1.0,
        radius: int = 5,
        shift: tuple[float, float] = SHIFT,
        seed: int | None = None,
    ) -> None:
        keys = [class_key(name) for name in names]
        if unknown := [name for name in classes or () if class_key(name) not in keys]:
            raise InputError(f"dataset.maps.classes: unknown class {unknown[0]!r}. Use {', '.join(names)}.")
        if len(shift) != 2 or not 0 <= shift[0] <= shift[1] <= 1:
            raise InputError("dataset.maps.shift must be the shortest and longest shift, as fractions of the width.")
        self.bits, self.count = [keys.index(class_key(name)) for name in classes or names], len(names)
        self.method, self.alpha, self.radius, self.shift, self.seed = method, alpha, radius, shift, seed
        probability_map(np.zeros((1, 1)), method, alpha, radius)  # a mistake shows now, and not in a worker

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        masks = results["images"].pop(MASKS)[..., 0]
        rng = np.random.default_rng(np.random.randint(2**31) if self.seed is None else [self.seed, results["img_id"]])
        shifts = [random_shift(rng, rng.uniform(*self.shift) * masks.shape[1]) for _ in range(self.count)]
        present = np.bitwise_or.reduce(masks, axis=None)
        maps = np.zeros((len(self.bits), *masks.shape), np.uint8)
        for channel, bit in zip(maps, self.bits, strict=True):
            if present >> bit & 1:
                mask = shifted((masks & 1 << bit) != 0, *shifts[bit])
                channel[:] = np.rint(255 * probability_map(mask, self.method, self.alpha, self.radius, self.shift))
        results["images"]["maps"] = maps.transpose(1, 2, 0)
        return results
