"""The two ends of a pipeline: reading a frame's modalities, and stacking them into one tensor."""

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import PackDetInputs
from mmdet.registry import TRANSFORMS

from fusion_heads.data.io.images import read_image
from fusion_heads.errors import InputError
from fusion_heads.models.datasets.transforms import Results


@TRANSFORMS.register_module()
class LoadModalities(BaseTransform):
    """Reads `files`; adds `images`, `img_shape` and `ori_shape`. Each modality keeps its own dtype.

    A frame that comes with its `images`, as from `Predictor`, keeps them. `fault` is the config of a `SensorFault`,
    which spoils one sensor's image as it is read.
    """

    def __init__(self, fault: dict[str, Any] | None = None) -> None:
        self.fault = TRANSFORMS.build(fault) if fault else None

    def transform(self, results: Results) -> Results:
        if "images" not in results:
            results["images"] = {name: read_image(**file) for name, file in results.pop("files").items()}
        first = next(iter(results["images"].values()))
        results["img_shape"] = results["ori_shape"] = first.shape[:2]
        return self.fault(results) if self.fault else results


@TRANSFORMS.register_module()
class PackModalities(PackDetInputs):
    """Stacks `images` into one tensor, and adds `channels` (name -> count, in stacking order) to the metainfo.

    `with_masks` is for a late rule that takes masks: the binary `maps` also go into the data sample, as `masks`
    [H, W, classes] of bool. Other arguments are those of `PackDetInputs`.
    """

    def __init__(self, with_masks: bool = False, **packing: Any) -> None:
        super().__init__(**packing)
        self.with_masks = with_masks
        self.meta_keys: tuple[str, ...] = (*self.meta_keys, "frame_number")

    def transform(self, results: Results) -> Results:
        images = results["images"]
        planes = [plane for image in images.values() for plane in image.transpose(2, 0, 1)]
        # 8-bit data stays 8-bit until it is on the device; torch has little support for other unsigned types.
        dtype = np.uint8 if all(plane.dtype == np.uint8 for plane in planes) else np.float32
        results["img"] = np.array(planes, dtype).transpose(1, 2, 0)  # already in the order that packing wants
        results.setdefault("scale_factor", (1.0, 1.0))
        packed = super().transform(results)
        sample = packed["data_samples"]
        sample.set_metainfo({"channels": {name: image.shape[2] for name, image in images.items()}})
        if self.with_masks:
            sample.masks = _masks(images)
        return packed


def _masks(images: dict[str, np.ndarray]) -> np.ndarray:
    if "maps" not in images:
        raise InputError("PackModalities(with_masks=True) needs the modality maps. Set dataset.maps.method to binary.")
    maps = images["maps"]
    peak = maps.max()
    # Resizing blends the edges of ready-made masks, so some values in between are to be expected.
    in_between = np.count_nonzero((maps > 0) & (maps < peak))
    if in_between > np.count_nonzero(maps) / 2:
        raise InputError("The late rule needs masks, not graded maps. Set dataset.maps.method to binary.")
    return maps > peak / 2
