"""One sensor failing, for the robustness sweep."""

import copy
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmengine.config import Config

from fusion_heads.errors import InputError
from fusion_heads.maps.misalignment import CONDITIONS, SENSOR_FAULTS
from fusion_heads.maps.shifts import random_shift, shifted
from fusion_heads.models.datasets.transforms import Results
from fusion_heads.models.datasets.transforms.pixels import as_dtype


@TRANSFORMS.register_module()
class SensorFault(BaseTransform):
    """Spoils one of `images`, the same way each time for one `frame_number`. The boxes stay where they are.

    `dark` is all zeros. `noisy` adds Gaussian noise of `noise` times each channel's `std`. `shifted` moves the image by
    `shift` times its width in a random direction, and fills with zeros.
    """

    def __init__(self, modality: str, fault: str, std: list[float], noise: float = 0.5, shift: float = 0.02) -> None:
        if fault not in SENSOR_FAULTS:
            raise InputError(f"Unknown fault {fault!r}. Use {', '.join(SENSOR_FAULTS)}.")
        self.modality = modality
        self.fault = fault
        self.sigma = noise * np.array(std)
        self.shift = shift

    def transform(self, results: Results) -> Results:
        image = results["images"][self.modality]
        rng = np.random.default_rng(results["frame_number"])
        if self.fault == "dark":
            spoiled = np.zeros_like(image)
        elif self.fault == "shifted":
            spoiled = shifted(image, *random_shift(rng, self.shift * image.shape[1]))
        else:
            spoiled = as_dtype(image + rng.standard_normal(image.shape, np.float32) * self.sigma, image.dtype)
        results["images"][self.modality] = spoiled
        return results


def with_fault(cfg: Config, split: str, modality: str, fault: str) -> dict[str, Any]:
    """A copy of the split's dataloader config, with the fault set in `dataset.maps` or in its `LoadModalities`."""
    loader = copy.deepcopy(cfg[f"{split}_dataloader"])
    if modality == "maps" and loader.dataset.get("maps") and fault in CONDITIONS:
        loader.dataset.maps.update(CONDITIONS[fault])
        return loader

    loading = next((step for step in loader.dataset.pipeline if step["type"] == "LoadModalities"), None)
    if loading is None:
        raise InputError(f"{split}_dataloader.dataset.pipeline has no LoadModalities, which applies a sensor's fault.")
    sensor = cfg.model.sensors[modality]
    # The statistics are in RGB order, and the image is not yet.
    std = sensor["std"][::-1] if sensor.get("bgr_to_rgb") else sensor["std"]
    loading["fault"] = {"type": "SensorFault", "modality": modality, "fault": fault, "std": std}
    return loader
