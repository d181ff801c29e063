"""The step from a frame's masks to the maps that a model sees."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from fusion_heads.data.io.detections import read_detections
from fusion_heads.data.manifest import MASKS, Manifest
from fusion_heads.errors import InputError
from fusion_heads.maps import probability_map
from fusion_heads.maps.misalignment import Misalignment
from fusion_heads.maps.realignment import realigned_map
from fusion_heads.maps.shifts import SHIFT
from fusion_heads.maps.views import in_views, manifest_masks, other_masks
from fusion_heads.models.datasets.transforms import Results
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.names import class_key


@TRANSFORMS.register_module()
class ProbabilityMaps(BaseTransform):
    """Replaces the `masks` in `images` by `maps`. A frame that comes with ready-made `maps` keeps them.

    Its options are the dataset's `maps`, so that a config can change one without repeating the pipeline.
    """

    def __init__(self, **options: Any) -> None:
        if options:
            raise InputError(f"ProbabilityMaps takes no arguments. Give {', '.join(options)} in dataset.maps.")
        self.maker: MapMaker | None = None  # set by the dataset

    def transform(self, results: Results) -> Results:
        images = results["images"]
        if self.maker is not None:
            packed = images.pop(MASKS)[..., 0]
            images["maps"] = self.maker(packed, results["frame_number"], results.get("scale_factor", (1, 1)))
        return results


class MapMaker:
    """Makes 8-bit maps, with a channel for each of `classes`, or for all of `class_names`, which the masks hold.

    The masks first go through a `Misalignment` of `shift`, `fault` and `seed`. `realign` names a file of detections
    on the `manifest`'s frames: each mask is then moved back to where they suggest, in place of `method`.
    """

    def __init__(
        self,
        class_names: Sequence[str],
        manifest: Manifest | None,
        /,
        method: str,
        classes: Sequence[str] | None = None,
        alpha: float = 1.0,
        radius: int = 5,
        shift: tuple[float, float] = SHIFT,
        fault: str | None = None,
        seed: int | None = None,
        realign: str | None = None,
    ) -> None:
        keys = [class_key(name) for name in class_names]
        for name in classes or ():
            if class_key(name) not in keys:
                raise InputError(f"dataset.maps.classes: unknown class {name!r}. Use {', '.join(class_names)}.")
        self.labels = [keys.index(class_key(name)) + 1 for name in classes or class_names]
        self.class_count = len(class_names)
        self.manifest = manifest
        self.misalignment = Misalignment(shift, fault, seed)
        self.to_map = partial(probability_map, method=method, alpha=alpha, radius=radius, shift=shift)
        self.to_map(np.zeros((1, 1)))  # a mistake shows now, and not in a worker
        self.guides: list[Detections] | None = None
        if realign:
            if manifest is None or seed is None:
                raise InputError("dataset.maps.realign is for validation and test. Train with maps.shift=(0, 0).")
            self.guides = _detections_by_frame(realign, manifest)

    def __call__(self, packed: np.ndarray, frame_number: int, scale_factor: tuple[float, float] = (1, 1)) -> np.ndarray:
        """Maps [H, W, classes] from the `packed` masks [H, W] of a frame, which was resized by `scale_factor`."""
        other = None
        if self.manifest is not None:
            other = partial(other_masks, self.manifest, self.manifest.images[frame_number - 1]["id"])
        masks = self.misalignment.apply(packed, self.class_count, frame_number, other)
        maps = np.zeros((len(self.labels), *packed.shape), np.uint8)
        for channel, label in zip(maps, self.labels, strict=True):
            if label not in masks:
                continue
            if self.guides is None:
                probabilities = self.to_map(masks[label])
            else:
                detections = self.guides[frame_number - 1]
                own = detections[detections.labels == label]
                probabilities = realigned_map(masks[label], own.boxes * np.tile(scale_factor, 2), own.scores)
            channel[:] = np.rint(255 * probabilities)
        return maps.transpose(1, 2, 0)


def _detections_by_frame(path: str, manifest: Manifest) -> list[Detections]:
    """The file's detections in the pixels of each of the manifest's frames, in its order."""
    detections = read_detections(path, probabilities=True)
    by_id = {view.frame: own for view, _, own in in_views(detections, manifest_masks(manifest))}
    nothing = detections[:0]
    return [by_id.get(image["id"], nothing) for image in manifest.images]
