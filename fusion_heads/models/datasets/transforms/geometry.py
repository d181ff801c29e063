"""Moving every modality of a frame, and its boxes, in the same way."""

import copy
import random
from collections.abc import Iterable, Sequence
from typing import Any

import mmcv.transforms as mmcv_transforms
import mmdet.datasets.transforms as mmdet_transforms
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import get_box_tensor
from mmengine.dataset import Compose

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.manifest import MASKS
from fusion_heads.errors import InputError
from fusion_heads.models.datasets.transforms import Results
from fusion_heads.models.datasets.transforms.pixels import Fill, padding_for

_INSIDE = 1e4  # unlike any value that a transform pads with
_PLAIN = 60_000  # so far above any padding that even a trace of it shows
_OUTSIDE = -9  # a coordinate that `cv2.remap` fills with zero


@TRANSFORMS.register_module()
class ObjectCrop(BaseTransform):
    """Crops a frame to `size` (width, height); with probability `on_object`, around a box of a random class.

    A box with less than `min_visible` of its area left becomes an ignore region. Changes `img` inside `Registered`
    and `images` outside it, and `img_shape`, `gt_bboxes`, `gt_bboxes_labels` and `gt_ignore_flags`.
    """

    def __init__(self, size: tuple[int, int], on_object: float = 0.8, min_visible: float = 0.4) -> None:
        self.size = np.array(size)
        self.on_object = on_object
        self.min_visible = min_visible

    def transform(self, results: Results) -> Results:
        whole = results["img"] if "img" in results else next(iter(results["images"].values()))
        x, y = self._corner(results, np.array(whole.shape[1::-1]))
        window = np.s_[y : y + self.size[1], x : x + self.size[0]]
        if "img" in results:
            results["img"] = whole[window]
        else:
            results["images"] = {name: image[window] for name, image in results["images"].items()}
        results["img_shape"] = whole[window].shape[:2]

        boxes = results["gt_bboxes"]
        area_before = boxes.areas.numpy()
        boxes.translate_([-x, -y])
        boxes.clip_(results["img_shape"])
        area_after = boxes.areas.numpy()
        inside = area_after > 0
        ignored = results["gt_ignore_flags"].astype(bool) | (area_after < self.min_visible * area_before)
        results["gt_bboxes"] = boxes[inside]
        results["gt_bboxes_labels"] = results["gt_bboxes_labels"][inside]
        results["gt_ignore_flags"] = ignored[inside]
        return results

    def _corner(self, results: Results, frame_size: np.ndarray) -> list[int]:
        """The crop's left and top."""
        counted = ~results["gt_ignore_flags"].astype(bool)
        slack = np.maximum(frame_size - self.size, 0)
        corner = np.random.uniform(0, 1, 2) * slack
        if counted.any() and np.random.rand() < self.on_object:
            labels = results["gt_bboxes_labels"]
            label = np.random.choice(np.unique(labels[counted]))
            box = np.random.choice(np.flatnonzero(counted & (labels == label)))
            centre = results["gt_bboxes"].centers.numpy()[box]
            corner = centre - np.random.uniform(0.15, 0.85, 2) * self.size
        return corner.round().clip(0, slack).astype(int).tolist()


# These move pixels without looking at their values, and keep nothing from one call to the next.
GEOMETRIC = (
    ObjectCrop,
    mmcv_transforms.RandomChoiceResize,
    mmcv_transforms.RandomResize,
    mmdet_transforms.Expand,
    mmdet_transforms.FilterAnnotations,
    mmdet_transforms.FixScaleResize,
    mmdet_transforms.FixShapeResize,
    mmdet_transforms.MinIoURandomCrop,
    mmdet_transforms.Pad,
    mmdet_transforms.RandomAffine,
    mmdet_transforms.RandomCrop,
    mmdet_transforms.RandomFlip,
    mmdet_transforms.RandomShift,
    mmdet_transforms.Resize,
    mmdet_transforms.ResizeShortestEdge,
    mmdet_transforms.Rotate,
    mmdet_transforms.ShearX,
    mmdet_transforms.ShearY,
    mmdet_transforms.TranslateX,
    mmdet_transforms.TranslateY,
)
# These can show what lies outside the frame.
_PADDING = (
    mmdet_transforms.Expand,
    mmdet_transforms.FixShapeResize,
    mmdet_transforms.GeomTransform,
    mmdet_transforms.Pad,
    mmdet_transforms.RandomAffine,
    mmdet_transforms.RandomShift,
)
# These only choose among the transforms that they hold.
WRAPPERS = (
    mmcv_transforms.Compose,
    mmcv_transforms.RandomApply,
    mmcv_transforms.RandomChoice,
    mmdet_transforms.AutoAugment,
    mmdet_transforms.RandAugment,
    mmdet_transforms.RandomOrder,
)


@TRANSFORMS.register_module()
class Registered(BaseTransform):
    """Gives every modality, and the boxes, the same geometry from ordinary single-image `transforms`.

    Many of those fail or lose data at any other channel count, so they run on three channels at a time, with the
    same random numbers each time. That is right only for geometric transforms, so any other is refused. `geometric`
    names further classes that the user vouches for. `fill` gives a modality its own value for what lies outside the
    frame; see `padding_for`. Changes `images` and whatever the transforms change.
    """

    def __init__(self, transforms: list[Any], geometric: Sequence[str] = (), fill: Fill | None = None) -> None:
        self.transforms = Compose(transforms)
        self.geometric = [geometric] if isinstance(geometric, str) else list(geometric)
        self.fill = fill or {}
        self._pads = False
        self._check(self.transforms.transforms)

    def transform(self, results: Results) -> Results | None:
        numpy_state, python_state = np.random.get_state(), random.getstate()
        rest = {key: value for key, value in results.items() if key not in ("images", "instances")}

        def replayed(picture: np.ndarray) -> Results:
            np.random.set_state(numpy_state)
            random.setstate(python_state)
            return self.transforms(copy.deepcopy(rest) | {"img": picture})

        images = {}
        passes = []
        for name, image in results["images"].items():
            triples = [_coordinates(image)] if name == MASKS else _triples(image)
            moved_triples = []
            for triple in triples:
                moved = replayed(triple)
                if moved is None:
                    return None
                moved_triples.append(moved.pop("img"))
                passes.append(moved)
            whole = np.dstack(moved_triples) if len(moved_triples) > 1 else moved_triples[0]
            images[name] = _nearest(image, whole) if name == MASKS else whole[..., : image.shape[2]]
        if paddings := self._paddings(results["images"]):
            # Each transform names its padding in a way of its own, so a plain picture shows where it went.
            plain = np.full((*image.shape[:2], 3), _PLAIN, np.uint16)
            outside = replayed(plain)["img"][..., 0] < _PLAIN - 1
            for name, value in paddings.items():
                np.copyto(images[name], value, where=outside[..., None])
        if self.geometric:
            self._check_same_boxes(passes)
        return results | passes[-1] | {"images": images}

    def _paddings(self, images: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """For each modality that cannot keep the transforms' own. Masks see to theirs."""
        if not self._pads:
            return {}
        values = {name: padding_for(name, image, self.fill) for name, image in images.items() if name != MASKS}
        return {name: value for name, value in values.items() if value is not None}

    def _check(self, transforms: Iterable[Any]) -> None:
        for transform in transforms:
            name = getattr(transform, "__name__", type(transform).__name__)
            if hasattr(transform, "get_indexes"):
                raise InputError(
                    f"Registered cannot apply {name}, which mixes several frames. Mosaic, MixUp and their cached "
                    "forms are steps of their own, such as RegisteredMosaic."
                )
            # A subclass may do anything, so the class itself must be known.
            if type(transform) not in GEOMETRIC + WRAPPERS and name not in self.geometric:
                raise InputError(
                    f"Registered cannot apply {name}: it is not known to be geometric, and a change of colour would "
                    f"spoil the other sensors. Put it in Colour or, if it only moves pixels, add geometric=[{name!r}]."
                )
            if isinstance(transform, _PADDING):
                self._pads = True
            self._check(getattr(transform, "transforms", ()))
            if isinstance(getattr(transform, "resize", None), BaseTransform):  # chosen by `resize_type`
                self._check([transform.resize])

    def _check_same_boxes(self, passes: list[Results]) -> None:
        boxes = [get_box_tensor(moved["gt_bboxes"]) for moved in passes if "gt_bboxes" in moved]
        if not all(other.equal(boxes[0]) for other in boxes):
            raise InputError(
                f"{', '.join(self.geometric)} moved the modalities in different ways. A transform in Registered must "
                "draw from numpy.random or random alone, and must not look at the pixels' values."
            )


@TRANSFORMS.register_module()
class RegisteredRandomAffine(Registered):
    """`RandomAffine` in `Registered`, under a type of its own, by which YOLOX's hook can switch it off."""

    def __init__(self, fill: Fill | None = None, **affine: Any) -> None:
        super().__init__([mmdet_transforms.RandomAffine(**affine)], fill=fill)


def _triples(image: np.ndarray) -> list[np.ndarray]:
    """Copies of three channels each. The last channel fills the last one."""
    *full, last = (image[..., start : start + 3] for start in range(0, image.shape[2], 3))
    filled = last.copy() if last.shape[2] == 3 else cv2.merge([last[..., 0], last[..., -1], last[..., -1]])
    return [*(triple.copy() for triple in full), filled]


def _coordinates(masks: np.ndarray) -> np.ndarray:
    """Masks must not be blended, so each pixel's x and y go through the transforms in their place."""
    height, width = masks.shape[:2]
    grid = np.full((height, width, 3), _INSIDE, np.float32)
    grid[..., 0] = np.arange(width)
    grid[..., 1] = np.arange(height)[:, None]
    return grid


def _nearest(masks: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    """The pixels of `masks` at the `coordinates` that came out of the transforms."""
    x, y, inside = cv2.split(np.ascontiguousarray(coordinates))
    x[abs(inside - _INSIDE) > 1] = _OUTSIDE
    return np.atleast_3d(cv2.remap(masks, x, y, cv2.INTER_NEAREST))
