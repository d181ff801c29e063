"""Augmentation of one sensor alone. Each step changes that modality in `images`, and moves no box."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmengine.dataset import Compose

from fusion_heads.compat.opencv import cv2
from fusion_heads.errors import InputError
from fusion_heads.models.datasets.transforms import Results
from fusion_heads.models.datasets.transforms.geometry import WRAPPERS
from fusion_heads.models.datasets.transforms.pixels import as_dtype
from fusion_heads.stock.pipelines import COLOUR


class _OneSensor(BaseTransform):
    def __init__(self, modality: str, prob: float) -> None:
        self.modality = modality
        self.prob = prob

    def transform(self, results: Results) -> Results:
        images = results["images"]
        if self.modality not in images:
            raise InputError(
                f"{type(self).__name__} is set for the modality {self.modality!r}, but the frame has only "
                f"{', '.join(images)}. Change its modality, or remove the step."
            )
        if np.random.uniform() >= self.prob:
            return results
        return results | {"images": images | {self.modality: self._changed(images[self.modality])}}

    @abstractmethod
    def _changed(self, image: np.ndarray) -> np.ndarray:
        """A new image of the same shape and dtype."""


@TRANSFORMS.register_module()
class Colour(_OneSensor):
    """Applies ordinary colour `transforms` to one three-channel `modality`.

    `photometric` names further classes that the user vouches for as moving no pixel.
    """

    def __init__(self, transforms: list[Any], modality: str = "rgb", photometric: Sequence[str] = ()) -> None:
        super().__init__(modality, prob=1)
        self.transforms = Compose(transforms)
        self.photometric = [photometric] if isinstance(photometric, str) else list(photometric)
        self._check(self.transforms.transforms)

    def _changed(self, image: np.ndarray) -> np.ndarray:
        if image.shape[2] != 3:
            raise InputError(f"Colour needs three channels, and {self.modality} has {image.shape[2]}. Use GainJitter.")
        if image.dtype == np.uint8:
            return as_dtype(self.transforms({"img": image.copy()})["img"], image.dtype)
        # The transforms know only 8 bits. Adding the change that they make to an 8-bit copy keeps the finer bits.
        step = (float(image.max()) or 1) / 255
        coarse = as_dtype(image / step, np.dtype(np.uint8))
        changed = self.transforms({"img": coarse.copy()})["img"].clip(0, 255)
        return as_dtype(image + step * np.subtract(changed, coarse, dtype=np.float32), image.dtype)

    def _check(self, transforms: Iterable[Any]) -> None:
        for transform in transforms:
            name = getattr(transform, "__name__", type(transform).__name__)
            if type(transform) not in WRAPPERS and name not in (*COLOUR, *self.photometric):
                raise InputError(
                    f"Colour cannot apply {name}: it is not known to leave pixels in place, and would move one sensor "
                    f"away from the rest. Put it in Registered or, if it moves nothing, add photometric=[{name!r}]."
                )
            self._check(getattr(transform, "transforms", ()))


@TRANSFORMS.register_module()
class GainJitter(_OneSensor):
    """A thermal camera's drifting gain and offset.

    Contrast about the frame's mean changes by up to the fraction `gain`, and the level by up to `offset` times the
    frame's standard deviation. So the same settings suit 8 bits and raw counts.
    """

    def __init__(self, modality: str = "thermal", gain: float = 0.2, offset: float = 0.3, prob: float = 1) -> None:
        super().__init__(modality, prob)
        if not 0 <= gain < 1:
            raise InputError(f"GainJitter's gain is {gain}. Give a fraction from 0 to under 1, such as 0.2.")
        self.gain = gain
        self.offset = offset

    def _changed(self, image: np.ndarray) -> np.ndarray:
        gain = 1 + np.random.uniform(-self.gain, self.gain)
        offset = np.random.uniform(-self.offset, self.offset)
        mean = image.mean(axis=(0, 1), dtype=float).astype(np.float32)
        centred = image - mean
        return as_dtype(mean + gain * centred + offset * centred.std(axis=(0, 1)), image.dtype)


@TRANSFORMS.register_module()
class RandomMisregistration(_OneSensor):
    """Moves one sensor against the others and the boxes, as a rig that has been knocked would.

    It is shifted in a random direction by up to `shift` of its width, and turned by up to `degrees` and scaled by up
    to the fraction `scale` about its centre. Its edge pixels fill the gap.
    """

    def __init__(
        self, modality: str = "thermal", shift: float = 0.03, degrees: float = 0, scale: float = 0, prob: float = 0.5
    ) -> None:
        super().__init__(modality, prob)
        if not (0 <= shift < 1 and 0 <= scale < 1):
            raise InputError("RandomMisregistration's shift and scale are fractions from 0 to under 1, such as 0.03.")
        self.shift = shift
        self.degrees = degrees
        self.scale = scale

    def _changed(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        degrees = np.random.uniform(-self.degrees, self.degrees)
        scale = 1 + np.random.uniform(-self.scale, self.scale)
        length = np.random.uniform(0, self.shift) * width
        direction = np.random.uniform(0, 2 * np.pi)
        matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, scale)
        # Whole pixels, or a blur would tell the model which frames were moved.
        matrix[:, 2] += np.round(length * np.array([np.cos(direction), np.sin(direction)]))
        planes = image.transpose(2, 0, 1)
        return np.dstack(
            [cv2.warpAffine(plane, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE) for plane in planes]
        )
