"""One sensor failing, for the robustness sweep."""

import copy
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmengine.config import Config

from fusion_heads.errors import InputError
from fusion_heads.maps.misalignment import CONDITIONS
from fusion_heads.maps.shifts import random_shift, shifted

FAULTS = ("dark", "noisy", "shifted")


@TRANSFORMS.register_module()
class SensorFault(BaseTransform):
    """Spoils one of `images`, the same way each time for one `img_id`. The boxes stay where they are.

    `dark` is all zeros. `noisy` adds Gaussian noise of `noise` times each channel's `std`. `shifted` moves the image by
    `shift` times its width in a random direction, and fills with zeros.
    """

    def __init__(self, modality: str, fault: str, std: list[float], noise: float = 0.5, shift: float = 0.02) -> None:
        if fault not in FAULTS:
            raise InputError(f"Unknown fault {fault!r}. Use {', '.join(FAULTS)}.")
        self.modality, self.fault, self.sigma, self.shift = modality, fault, noise * np.array(std), shift

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        image, rng = results["images"][self.modality], np.random.default_rng(results["img_id"])
        if self.fault == "dark":
            spoiled = np.zeros_like(image)
        elif self.fault == "shifted":
            spoiled = shifted(image, *random_shift(rng, self.shift * image.shape[1]))
        else:
            spoiled = image + rng.standard_normal(image.shape, np.float32) * self.sigma
            if image.dtype.kind != "f":
                spoiled = spoiled.round().clip(np.iinfo(image.dtype).min, np.iinfo(image.dtype).max)
        results["images"][self.modality] = spoiled.astype(image.dtype)
        return results


def with_fault(cfg: Config, split: str, modality: str, fault: str) -> dict[str, Any]:
    """The split's dataloader config, with the fault applied as soon as a frame is loaded."""
    loader, sensor = copy.deepcopy(cfg[f"{split}_dataloader"]), cfg.model.sensors[modality]
    if modality == "maps" and loader.dataset.get("maps") and fault in CONDITIONS:
        loader.dataset.maps.update(CONDITIONS[fault])
        return loader
    std = sensor["std"][:: -1 if sensor.get("bgr_to_rgb") else 1]
    loaded = [step["type"] for step in loader.dataset.pipeline].index("LoadModalities")
    loader.dataset.pipeline.insert(
        loaded + 1, {"type": "SensorFault", "modality": modality, "fault": fault, "std": std}
    )
    return loader
