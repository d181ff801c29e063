"""Masks for `Predictor`: a folder of them becomes the maps that the model was trained on."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from mmengine.dataset import Compose

from fusion_heads.data.prepare.masks import MaskFiles
from fusion_heads.errors import InputError
from fusion_heads.maps.folder import open_folder
from fusion_heads.models.datasets.transforms.maps import MapMaker, MapOptions, ProbabilityMaps
from fusion_heads.schema import validated
from fusion_heads.structures.names import class_key

_SIMULATED = ("shift", "fault", "random_faults", "seed", "realign")


class MaskInput:
    """Sets up the `pipeline` of a test dataset with these `maps`. No shift or fault is simulated on new frames."""

    def __init__(self, maps: dict[str, Any], classes: Collection[str], pipeline: Compose) -> None:
        kept = {key: value for key, value in maps.items() if key not in _SIMULATED}
        options = validated(MapOptions, kept, "dataset.maps")
        self.classes = list(classes)
        class_keys = set(map(class_key, classes))
        self.others = [name for name in options.classes or () if class_key(name) not in class_keys]
        for step in pipeline.transforms:
            if isinstance(step, ProbabilityMaps):
                step.maker = MapMaker(options, self.classes, self.others)

    def open(self, folder: Any, frames: Collection[str]) -> MaskFiles:
        if not isinstance(folder, str | Path):
            raise InputError("masks must be a folder. Give arrays as the ready-made modality maps.")
        return open_folder(Path(folder).expanduser(), self.classes, self.others, frames)
