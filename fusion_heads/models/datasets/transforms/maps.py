"""The step from a frame's masks to the maps that a model sees."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from pydantic import Field, NonNegativeFloat

from fusion_heads.data.io.annotations.coco import read_labels
from fusion_heads.data.io.detections import read_detections
from fusion_heads.data.manifest import MASKS, Manifest
from fusion_heads.errors import InputError
from fusion_heads.maps import probability_map
from fusion_heads.maps.misalignment import Misalignment
from fusion_heads.maps.realignment import realigned_map
from fusion_heads.maps.shifts import NO_SHIFT, SHIFT
from fusion_heads.maps.views import in_views, manifest_masks, other_masks
from fusion_heads.models.datasets.transforms import Results
from fusion_heads.schema import Schema
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.names import class_key


class MapOptions(Schema):
    """A config's `dataset.maps`."""

    method: str
    classes: list[str] | None = Field(
        None, description="A channel for each of these layers. By default, for every class."
    )
    alpha: float = 1.0
    radius: int = 5
    spread: tuple[float, float] = Field(SHIFT, description="The shifts that the method `shift-prior` expects.")
    shift: tuple[float, float] = Field(NO_SHIFT, description="With `fault` and `seed`, a simulated `Misalignment`.")
    fault: str | None = None
    random_faults: dict[str, NonNegativeFloat] = Field(
        default={}, description="For training: a fault -> the share of frames that have it in place of `fault`."
    )
    seed: int | None = None
    realign: Path | None = Field(None, description="Detections that move each mask back, in place of `method`.")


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
        if self.maker is not None and MASKS in images:
            packed = images.pop(MASKS)
            images["maps"] = self.maker(packed, results.get("frame_number", 1), results.get("scale_factor", (1, 1)))
        return results


class MapMaker:
    """Makes the 8-bit maps that `options` ask for, from masks of the `classes` and of the `other_layers`."""

    def __init__(
        self,
        options: MapOptions,
        classes: Sequence[str],
        other_layers: Sequence[str] = (),
        manifest: Manifest | None = None,
    ) -> None:
        layer_names = [*classes, *other_layers]
        keys = [class_key(name) for name in layer_names]
        for name in options.classes or ():
            if class_key(name) not in keys:
                raise InputError(f"dataset.maps.classes: unknown layer {name!r}. Use {', '.join(layer_names)}.")
        self.labels = [keys.index(class_key(name)) + 1 for name in options.classes or classes]
        self.layer_count = len(layer_names)
        self.manifest = manifest
        self.misalignment = Misalignment(options.shift, options.fault, options.seed)
        self.spoiled = [replace(self.misalignment, fault=fault) for fault in options.random_faults]
        self.spoiled_up_to = np.cumsum(list(options.random_faults.values()))
        if self.spoiled and (options.seed is not None or self.spoiled_up_to[-1] > 1 + 1e-9):
            raise InputError("dataset.maps.random_faults is for training, and its shares must add up to 1 at most.")
        self.to_map = partial(
            probability_map, method=options.method, alpha=options.alpha, radius=options.radius, shift=options.spread
        )
        self.to_map(np.zeros((1, 1)))  # a mistake shows now, and not in a worker
        self.guides: list[Detections] | None = None
        if options.realign:
            if manifest is None or options.seed is None:
                raise InputError("dataset.maps.realign is for validation and test. Train with maps.shift=(0, 0).")
            self.guides = _detections_by_frame(options.realign, manifest)

    def __call__(self, packed: np.ndarray, frame_number: int, scale_factor: tuple[float, float] = (1, 1)) -> np.ndarray:
        """Maps [H, W, layers] from the `packed` masks of a frame, which was resized by `scale_factor`."""
        other = None
        if self.manifest is not None:
            other = partial(other_masks, self.manifest, self.manifest.images[frame_number - 1]["id"])
        masks = self._drawn_misalignment().apply(packed, self.layer_count, frame_number, other)
        maps = np.zeros((len(self.labels), *packed.shape[:2]), np.uint8)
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

    def _drawn_misalignment(self) -> Misalignment:
        if not self.spoiled:
            return self.misalignment
        return [*self.spoiled, self.misalignment][self.spoiled_up_to.searchsorted(np.random.rand(), side="right")]


def _detections_by_frame(path: Path, manifest: Manifest) -> list[Detections]:
    """The file's detections in the pixels of each of the manifest's frames, in its order."""
    detections = read_detections(path, read_labels(manifest.labels_path), probabilities=True)
    by_id = {view.frame: own for view, _, own in in_views(detections, manifest_masks(manifest))}
    nothing = detections[:0]
    return [by_id.get(image["id"], nothing) for image in manifest.images]
