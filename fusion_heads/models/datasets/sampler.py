"""The order in which the small size meets its training frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from mmdet.datasets.samplers import ClassAwareSampler
from mmdet.registry import DATA_SAMPLERS


@DATA_SAMPLERS.register_module()
class BalancedSampler(ClassAwareSampler):
    """Draws each frame without objects once an epoch, and fills the rest of the epoch class by class.

    `ClassAwareSampler` alone never draws such a frame. Where there is none, the two draw the same frames.
    """

    def __init__(self, dataset: Any, seed: int | None = None, num_sample_class: int = 1) -> None:
        super().__init__(dataset, seed, num_sample_class)
        with_objects = {index for indices in self.cat_dict.values() for index in indices}
        self.empty_frames = [index for index in range(len(dataset)) if index not in with_objects]

    def __iter__(self) -> Iterator[int]:
        # With no object at all, there is no class to draw by.
        indices = list(super().__iter__()) if self.num_classes else [0] * self.num_samples
        # Every process draws the same places in the whole epoch, and fills those that fall in its own share.
        places = np.random.default_rng([self.seed, self.epoch]).permutation(self.total_size)
        for place, frame in zip(places.tolist(), self.empty_frames, strict=False):
            rank, own_place = divmod(place, self.num_samples)
            if rank == self.rank:
                indices[own_place] = frame
        return iter(indices)
