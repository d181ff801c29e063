"""Mosaic and MixUp for any modalities. MMDetection's own take three channels, and its MixUp 8 bits.

Each takes the arguments of the stock transform of its name, and `fill` as in `Registered`. Each changes `images`,
`img_shape`, `gt_bboxes`, `gt_bboxes_labels` and `gt_ignore_flags`.
"""

import copy
from abc import abstractmethod
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.manifest import MASKS
from fusion_heads.errors import InputError
from fusion_heads.models.datasets.transforms import Results
from fusion_heads.models.datasets.transforms.pixels import Fill, as_dtype, padding_for

Size = tuple[int, int]  # width, height


class _Mixing(BaseTransform):
    def __init__(self, img_scale: Size, pad_val: Any, bbox_clip_border: bool, prob: float, fill: Fill | None) -> None:
        self.img_scale = np.array(img_scale)
        self.pad_val = pad_val
        self.bbox_clip_border = bbox_clip_border
        self.prob = prob
        self.fill = fill or {}

    def transform(self, results: Results) -> Results:
        others = self._others(results)
        if not others or np.random.uniform() > self.prob:
            return results
        return results | self._mixed(results, others)

    def _others(self, results: Results) -> list[Results]:
        if "mix_results" not in results:
            name = type(self).__name__
            cached = name.replace("Registered", "RegisteredCached")
            raise InputError(f"{name} belongs in the pipeline of a MultiImageMixDataset. Elsewhere, use {cached}.")
        return results["mix_results"]

    @abstractmethod
    def get_indexes(self, dataset: Any) -> list[int]:
        """The other frames to take. `MultiImageMixDataset` asks, and hands them over as `mix_results`."""

    @abstractmethod
    def _mixed(self, results: Results, others: list[Results]) -> Results:
        """The keys of `results` that change."""

    def _blank(self, frame: Results, size: np.ndarray) -> dict[str, np.ndarray]:
        canvases = {}
        for name, image in frame["images"].items():
            value = padding_for(name, image, self.fill)
            if value is None:
                value = np.resize(self.pad_val, image.shape[2]).astype(image.dtype)
            canvases[name] = np.tile(value, (size[0], 1))[None].repeat(size[1], axis=0)
        return canvases

    def _with_labels(self, images: dict[str, np.ndarray], frames: list[Results], boxes: list[Any]) -> Results:
        """`boxes` are those of each of the `frames`, where they lie in `images`."""
        shape = next(iter(images.values())).shape[:2]
        joined = boxes[0].cat(boxes, 0)
        inside = joined.is_inside(shape).numpy()
        if self.bbox_clip_border:
            joined.clip_(shape)
        mixed = {"images": images, "img_shape": shape, "gt_bboxes": joined[inside]}
        for key in ("gt_bboxes_labels", "gt_ignore_flags"):
            mixed[key] = np.concatenate([frame[key] for frame in frames])[inside]
        return mixed


@TRANSFORMS.register_module()
class RegisteredMosaic(_Mixing):
    """Fits four frames into `img_scale` each, and lays them around a random point of a canvas twice that size."""

    def __init__(
        self,
        img_scale: Size = (640, 640),
        center_ratio_range: tuple[float, float] = (0.5, 1.5),
        bbox_clip_border: bool = True,
        pad_val: float = 114,
        prob: float = 1,
        fill: Fill | None = None,
    ) -> None:
        super().__init__(img_scale, pad_val, bbox_clip_border, prob, fill)
        self.center_ratio_range = center_ratio_range

    def get_indexes(self, dataset: Any) -> list[int]:
        return np.random.randint(len(dataset), size=3).tolist()

    def _mixed(self, results: Results, others: list[Results]) -> Results:
        centre = (np.random.uniform(*self.center_ratio_range, 2) * self.img_scale).astype(int)
        canvases = self._blank(results, 2 * self.img_scale)
        frames = [results, *others]
        boxes = []
        for frame, left_and_above in zip(frames, ([1, 1], [0, 1], [1, 0], [0, 0]), strict=True):
            size = _fitted(frame, self.img_scale)
            boxes.append(_paste(frame, size, centre - size * left_and_above, canvases))
        return self._with_labels(canvases, frames, boxes)


@TRANSFORMS.register_module()
class RegisteredMixUp(_Mixing):
    """Averages a frame with another, which is fitted into `img_scale`, scaled by `ratio_range`, flipped and cropped.

    Masks cannot be averaged, so they are joined.
    """

    def __init__(
        self,
        img_scale: Size = (640, 640),
        ratio_range: tuple[float, float] = (0.5, 1.5),
        flip_ratio: float = 0.5,
        pad_val: float = 114,
        max_iters: int = 15,
        bbox_clip_border: bool = True,
        prob: float = 1,
        fill: Fill | None = None,
    ) -> None:
        super().__init__(img_scale, pad_val, bbox_clip_border, prob, fill)
        self.ratio_range = ratio_range
        self.flip_ratio = flip_ratio
        self.max_iters = max_iters

    def get_indexes(self, dataset: Any) -> list[int]:
        """A frame with objects, if one turns up in `max_iters` draws."""
        for _ in range(self.max_iters):
            index = np.random.randint(len(dataset))
            if len(dataset[index]["gt_bboxes"]):
                break
        return [index]

    def _mixed(self, results: Results, others: list[Results]) -> Results:
        other = others[0]
        if not len(other["gt_bboxes"]):
            return {}
        ratio = np.random.uniform(*self.ratio_range)
        size = np.maximum(_fitted(other, self.img_scale) * ratio, 1).astype(int)
        extent = (self.img_scale * ratio).astype(int)  # of the other frame with its padding
        corner = np.zeros(2, int)
        if np.random.uniform() > self.flip_ratio:  # as upstream, where flip_ratio is the chance of no flip
            other = _flipped(other)
            corner[0] = extent[0] - size[0]
        corner -= np.random.randint(np.maximum(extent - _size(results), 1))

        overlays = self._blank(other, _size(results))
        boxes = _paste(other, size, corner, overlays)
        images = {name: _blended(name, image, overlays[name]) for name, image in results["images"].items()}
        return self._with_labels(images, [results, other], [results["gt_bboxes"], boxes])


class _Cached(_Mixing):
    """Takes the other frames from those that came by lately, and so needs no wrapper around the dataset."""

    frames_needed: int

    def __init__(self, max_cached_images: int, random_pop: bool, **mixing: Any) -> None:
        super().__init__(**mixing)
        self.max_cached_images = max(max_cached_images, self.frames_needed)
        self.random_pop = random_pop
        self._cache: list[Results] = []

    def _others(self, results: Results) -> list[Results]:
        keys = ("images", "gt_bboxes", "gt_bboxes_labels", "gt_ignore_flags")
        self._cache.append({key: copy.deepcopy(results[key]) for key in keys})
        if len(self._cache) > self.max_cached_images:
            self._cache.pop(np.random.randint(len(self._cache)) if self.random_pop else 0)
        if len(self._cache) < self.frames_needed:
            return []
        return [self._cache[index] for index in self.get_indexes(self._cache)]


@TRANSFORMS.register_module()
class RegisteredCachedMosaic(_Cached, RegisteredMosaic):
    frames_needed = 4

    def __init__(self, max_cached_images: int = 40, random_pop: bool = True, **mosaic: Any) -> None:
        super().__init__(max_cached_images, random_pop, **mosaic)


@TRANSFORMS.register_module()
class RegisteredCachedMixUp(_Cached, RegisteredMixUp):
    frames_needed = 2

    def __init__(self, max_cached_images: int = 20, random_pop: bool = True, **mixup: Any) -> None:
        super().__init__(max_cached_images, random_pop, **mixup)


def _size(frame: Results) -> np.ndarray:
    return np.array(next(iter(frame["images"].values())).shape[1::-1])


def _fitted(frame: Results, limits: np.ndarray) -> np.ndarray:
    """The largest size within `limits` that has the frame's shape."""
    size = _size(frame)
    return np.maximum(size * (limits / size).min(), 1).astype(int)


def _flipped(frame: Results) -> Results:
    boxes = frame["gt_bboxes"].clone()
    boxes.flip_(_size(frame)[::-1].tolist())
    return frame | {"images": {name: image[:, ::-1] for name, image in frame["images"].items()}, "gt_bboxes": boxes}


def _paste(frame: Results, size: np.ndarray, corner: np.ndarray, canvases: dict[str, np.ndarray]) -> Any:
    """Draw a frame at `size` with its top left at `corner`, which may be outside. Returns where its boxes are then."""
    for name, canvas in canvases.items():
        interpolation = cv2.INTER_NEAREST_EXACT if name == MASKS else cv2.INTER_LINEAR
        resized = np.atleast_3d(cv2.resize(frame["images"][name], size.tolist(), interpolation=interpolation))
        left, top = np.maximum(corner, 0)
        target = canvas[top:, left:]
        visible = resized[top - corner[1] :, left - corner[0] :][: target.shape[0], : target.shape[1]]
        target[: visible.shape[0], : visible.shape[1]] = visible
    boxes = frame["gt_bboxes"].clone()
    boxes.rescale_((size / _size(frame)).tolist())
    boxes.translate_(corner.tolist())
    return boxes


def _blended(name: str, image: np.ndarray, overlay: np.ndarray) -> np.ndarray:
    if name == MASKS:
        return image | overlay
    return as_dtype(np.add(image, overlay, dtype=np.float32) / 2, image.dtype)
