"""The one Dataset class: any prepared dataset, any modalities."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from mmdet.registry import DATASETS
from mmengine.dataset import BaseDataset

from fusion_heads.data.manifest import MASKS, Manifest, dataset_folder, load_manifest
from fusion_heads.errors import InputError
from fusion_heads.maps.views import check_masks
from fusion_heads.models.datasets.transforms.geometry import ObjectCrop
from fusion_heads.models.datasets.transforms.maps import ProbabilityMaps


def open_manifest(name: str, split: str, data_root: str | None = None) -> Manifest:
    return load_manifest(Path(data_root) if data_root else dataset_folder(name), split)


@DATASETS.register_module()
class ManifestDataset(BaseDataset):
    """Reads `<data_root>/<split>.json`, where `data_root` defaults to `$FUSION_HEADS_DATA/<name>`.

    `modalities` are the ones to load, all by default. `maps` are the arguments of `ProbabilityMaps`, which then runs
    on the manifest's masks just before the pipeline's own `ObjectCrop` or else its last step, with fixed shifts in
    `test_mode`. Other arguments are those of MMEngine's `BaseDataset`.
    """

    def __init__(
        self,
        name: str,
        split: str,
        data_root: str | None = None,
        modalities: list[str] | None = None,
        maps: dict[str, Any] | None = None,
        **base: Any,
    ) -> None:
        self._location = (name, split, data_root)
        self._modalities, self._maps = modalities, maps
        super().__init__(**base)

    def get_cat_ids(self, idx: int) -> list[int]:
        """The labels of a frame's counted boxes, for samplers that balance classes."""
        return [box["bbox_label"] for box in self.get_data_info(idx)["instances"] if not box["ignore_flag"]]

    def load_data_list(self) -> list[dict[str, Any]]:
        manifest = open_manifest(*self._location)
        names = list(self._modalities or [name for name in manifest.modalities if name != MASKS])
        if self._maps:
            check_masks(manifest)
            names.append(MASKS)
            options = {"seed": 0 if self.test_mode else None, **self._maps}
            # Maps depend on the whole frame, and shifts on its width.
            steps = self.pipeline.transforms
            place = next((index for index, step in enumerate(steps) if isinstance(step, ObjectCrop)), -1)
            steps.insert(place, ProbabilityMaps(**options, names=manifest.classes, manifest=manifest))
        if unknown := set(names) - manifest.modalities.keys():
            raise InputError(
                f"dataset.modalities: {manifest.path} has no {unknown.pop()!r}. Use {', '.join(manifest.modalities)}."
            )
        manifest.check_files(names)
        self._metainfo.update(classes=tuple(manifest.classes), manifest=str(manifest.path))

        instances = defaultdict(list)
        for annotation in manifest.coco["annotations"]:
            x, y, w, h = annotation["bbox"]
            label, ignored = annotation["category_id"] - 1, annotation["iscrowd"]
            instances[annotation["image_id"]].append(
                {"bbox": [x, y, x + w, y + h], "bbox_label": label, "ignore_flag": ignored}
            )
        return [
            {
                "img_id": image["id"],
                "img_path": str(manifest.file(image, next(iter(manifest.modalities)))),
                "height": image["height"],
                "width": image["width"],
                "files": {name: manifest.source(image, name) for name in names},
                "instances": instances[image["id"]],
            }
            for image in manifest.images
        ]
