"""The transform from a frame's masks to the maps that a model sees."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from fusion_heads.data.io.annotations import class_key
from fusion_heads.data.io.detections import read_detections
from fusion_heads.data.manifest import MASKS, Manifest
from fusion_heads.errors import InputError
from fusion_heads.maps import probability_map
from fusion_heads.maps.misalignment import Misalignment
from fusion_heads.maps.realignment import realigned_map
from fusion_heads.maps.shifts import SHIFT
from fusion_heads.maps.views import in_views, manifest_masks, other_masks
from fusion_heads.structures.detections import Detections


@TRANSFORMS.register_module()
class ProbabilityMaps(BaseTransform):
    """Replaces the `masks` in `images` by `maps`: 8 bits, with a channel for each of `classes`, or for every class.

    The masks first go through a `Misalignment` of `shift`, `fault` and `seed`. `realign` names a file of detections
    on the `manifest`'s frames: each mask is then moved back to where they suggest, in place of `method`.
    """

    def __init__(
        self,
        method: str,
        names: Sequence[str],
        classes: Sequence[str] | None = None,
        alpha: float = 1.0,
        radius: int = 5,
        shift: tuple[float, float] = SHIFT,
        fault: str | None = None,
        seed: int | None = None,
        realign: str | None = None,
        manifest: Manifest | None = None,
    ) -> None:
        keys = [class_key(name) for name in names]
        if unknown := [name for name in classes or () if class_key(name) not in keys]:
            raise InputError(f"dataset.maps.classes: unknown class {unknown[0]!r}. Use {', '.join(names)}.")
        self.labels, self.count = [keys.index(class_key(name)) + 1 for name in classes or names], len(names)
        self.misalignment, self.manifest = Misalignment(shift, fault, seed), manifest
        self.to_map = partial(probability_map, method=method, alpha=alpha, radius=radius, shift=shift)
        self.to_map(np.zeros((1, 1)))  # a mistake shows now, and not in a worker
        self.guides: dict[int, Detections] = {}
        if realign:
            if manifest is None or seed is None:
                raise InputError("dataset.maps.realign is for validation and test. Train with maps.shift=(0, 0).")
            found, masks = read_detections(realign, probabilities=True), manifest_masks(manifest)
            self.guides = {image["id"]: found[:0] for image in manifest.images}
            self.guides |= {view.frame: own for view, _, own in in_views(found, masks)}

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        packed, frame = results["images"].pop(MASKS)[..., 0], results["img_id"]
        other = partial(other_masks, self.manifest, frame) if self.manifest else None
        masks = self.misalignment.apply(packed, self.count, frame, other)
        maps = np.zeros((len(self.labels), *packed.shape), np.uint8)
        for channel, label in zip(maps, self.labels, strict=True):
            if label in masks:
                channel[:] = np.rint(255 * self._map(masks[label], label, results))
        results["images"]["maps"] = maps.transpose(1, 2, 0)
        return results

    def _map(self, mask: np.ndarray, label: int, results: dict[str, Any]) -> np.ndarray:
        if not self.guides:
            return self.to_map(mask)
        guide = self.guides[results["img_id"]]
        own = guide[guide.labels == label]
        return realigned_map(mask, own.boxes * np.tile(results.get("scale_factor", (1, 1)), 2), own.scores)
