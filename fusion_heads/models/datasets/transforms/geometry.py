"""Loading, moving and stacking the modalities of a frame, which travel as `images`: name -> [H, W, C]."""

import copy
import random
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import PackDetInputs
from mmdet.registry import TRANSFORMS
from mmengine.dataset import Compose

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.io.images import read_image
from fusion_heads.data.manifest import MASKS
from fusion_heads.errors import InputError

Results = dict[str, Any]
_INSIDE = 1e4  # unlike any value that a transform pads with


@TRANSFORMS.register_module()
class LoadModalities(BaseTransform):
    """Reads `files`; adds `images`, `img_shape` and `ori_shape`. Each modality keeps its own dtype."""

    def transform(self, results: Results) -> Results:
        results["images"] = {name: read_image(**file) for name, file in results.pop("files").items()}
        results["img_shape"] = results["ori_shape"] = (results["height"], results["width"])
        return results


@TRANSFORMS.register_module()
class Registered(BaseTransform):
    """Gives every modality, and the boxes, the same geometry from ordinary single-image `transforms`.

    Many of those fail or lose data at any other channel count, so they run on three channels at a time, with the
    same random numbers each time. Changes `images` and whatever the transforms change.
    """

    def __init__(self, transforms: list[Any]) -> None:
        self.transforms = Compose(transforms)

    def transform(self, results: Results) -> Results | None:
        if "mix_results" in results:
            raise InputError("Registered cannot wrap transforms that mix several frames, such as Mosaic. Remove it.")
        numpy_state, python_state = np.random.get_state(), random.getstate()
        rest = {key: value for key, value in results.items() if key not in ("images", "instances")}
        images = {}
        for name, image in results["images"].items():
            parts = []
            for triple in [_coordinates(image)] if name == MASKS else _triples(image):
                np.random.set_state(numpy_state)
                random.setstate(python_state)
                moved = self.transforms(copy.deepcopy(rest) | {"img": triple})
                if moved is None:
                    return None
                parts.append(moved.pop("img"))
            whole = np.dstack(parts) if len(parts) > 1 else parts[0]
            images[name] = _nearest(image, whole) if name == MASKS else whole[..., : image.shape[2]]
        return results | moved | {"images": images}


def _triples(image: np.ndarray) -> list[np.ndarray]:
    """Copies of three channels each. The last channel fills the last one."""
    *full, last = (image[..., start : start + 3] for start in range(0, image.shape[2], 3))
    filled = last.copy() if last.shape[2] == 3 else cv2.merge([last[..., 0], last[..., -1], last[..., -1]])
    return [*(part.copy() for part in full), filled]


def _coordinates(image: np.ndarray) -> np.ndarray:
    """Masks must not be blended, so each pixel's x and y go through the transforms in their place."""
    grid = np.full((*image.shape[:2], 3), _INSIDE, np.float32)
    grid[..., 0], grid[..., 1] = np.arange(image.shape[1]), np.arange(image.shape[0])[:, None]
    return grid


def _nearest(image: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    x, y, inside = cv2.split(np.ascontiguousarray(coordinates))
    x[abs(inside - _INSIDE) > 1] = -9
    return cv2.remap(image, x, y, cv2.INTER_NEAREST)[..., None]


@TRANSFORMS.register_module()
class ObjectCrop(BaseTransform):
    """Crops a frame to `size` (width, height); with probability `on_object`, around a box of a random class.

    A box with less than `min_visible` of its area left becomes an ignore region. Changes `img` inside `Registered`
    and `images` outside it, and `img_shape`, `gt_bboxes`, `gt_bboxes_labels` and `gt_ignore_flags`.
    """

    def __init__(self, size: tuple[int, int], on_object: float = 0.8, min_visible: float = 0.4) -> None:
        self.size, self.on_object, self.min_visible = np.array(size), on_object, min_visible

    def transform(self, results: Results) -> Results:
        boxes, ignored = results["gt_bboxes"], results["gt_ignore_flags"].astype(bool)
        whole = results["img"] if "img" in results else next(iter(results["images"].values()))
        slack = np.maximum(np.array(whole.shape[1::-1]) - self.size, 0)
        corner = np.random.uniform(0, 1, 2) * slack
        if not ignored.all() and np.random.rand() < self.on_object:
            labels = results["gt_bboxes_labels"]
            of_class = ~ignored & (labels == np.random.choice(np.unique(labels[~ignored])))
            centre = boxes.centers.numpy()[np.random.choice(np.flatnonzero(of_class))]
            corner = centre - np.random.uniform(0.15, 0.85, 2) * self.size
        x, y = corner.round().clip(0, slack).astype(int).tolist()

        part = np.s_[y : y + self.size[1], x : x + self.size[0]]
        if "img" in results:
            results["img"] = whole[part]
        else:
            results["images"] = {name: image[part] for name, image in results["images"].items()}
        results["img_shape"] = whole[part].shape[:2]
        before = boxes.areas.numpy()
        boxes.translate_([-x, -y])
        boxes.clip_(results["img_shape"])
        after = boxes.areas.numpy()
        inside = after > 0
        results["gt_bboxes"] = boxes[inside]
        results["gt_bboxes_labels"] = results["gt_bboxes_labels"][inside]
        results["gt_ignore_flags"] = (ignored | (after < self.min_visible * before))[inside]
        return results


@TRANSFORMS.register_module()
class PackModalities(PackDetInputs):
    """Stacks `images` into one tensor, and adds `channels` (name -> count, in stacking order) to the metainfo."""

    def transform(self, results: Results) -> Results:
        images = results["images"]
        planes = [plane for image in images.values() for plane in image.transpose(2, 0, 1)]
        # 8-bit data stays 8-bit until it is on the device; torch has little support for other unsigned types.
        dtype = np.uint8 if all(plane.dtype == np.uint8 for plane in planes) else np.float32
        results["img"] = np.array(planes, dtype).transpose(1, 2, 0)  # already in the order that packing wants
        results.setdefault("scale_factor", (1.0, 1.0))
        packed = super().transform(results)
        packed["data_samples"].set_metainfo({"channels": {name: image.shape[2] for name, image in images.items()}})
        return packed
