"""The one Dataset class: any prepared dataset, any modalities."""

from collections import defaultdict
from typing import Any

from mmdet.registry import DATASETS
from mmengine.dataset import BaseDataset

from fusion_heads.data.manifest import MASKS, Manifest, open_manifest
from fusion_heads.errors import InputError
from fusion_heads.maps.views import check_masks, frame_seed
from fusion_heads.models.datasets.transforms.maps import MapMaker, MapOptions, ProbabilityMaps
from fusion_heads.schema import validated


@DATASETS.register_module()
class ManifestDataset(BaseDataset):
    """Reads `<data_root>/<split>.json`, where `data_root` defaults to `$FUSION_HEADS_DATA/<name>`.

    `modalities` are the ones to load, all by default. `maps` are the options of the pipeline's `ProbabilityMaps`;
    see `MapOptions`. Shifts are fixed in `test_mode`. Other arguments are those of MMEngine's `BaseDataset`.

    A frame's `img_id` is its id in the manifest. Its `frame_number` is its position there, from 1, and seeds its
    fixed shifts and faults.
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
        self._modalities = modalities
        self._maps = maps
        super().__init__(**base)

    def get_cat_ids(self, idx: int) -> list[int]:
        """The labels of a frame's counted boxes, for samplers that balance classes."""
        return [box["bbox_label"] for box in self.get_data_info(idx)["instances"] if not box["ignore_flag"]]

    def filter_data(self) -> list[dict[str, Any]]:
        """`filter_cfg=dict(filter_empty_gt=True)` leaves frames without a counted box out of training."""
        if self.test_mode or not (self.filter_cfg or {}).get("filter_empty_gt"):
            return self.data_list
        return [frame for frame in self.data_list if not all(box["ignore_flag"] for box in frame["instances"])]

    def load_data_list(self) -> list[dict[str, Any]]:
        manifest = open_manifest(*self._location)
        modalities = list(self._modalities or [name for name in manifest.modalities if name != MASKS])
        for name in modalities:
            if name not in manifest.modalities:
                known = ", ".join(manifest.modalities)
                raise InputError(f"dataset.modalities: {manifest.path} has no {name!r}. Use {known}.")
        self._set_up_maps(manifest, modalities)
        if self._maps:
            modalities.append(MASKS)
        manifest.check_files(modalities)
        self._metainfo.update(classes=tuple(manifest.classes), manifest=str(manifest.path))

        instances = _instances_by_image(manifest)
        first_modality = next(iter(manifest.modalities))
        return [
            {
                "img_id": image["id"],
                "frame_number": frame_seed(manifest, image["id"]),
                "img_path": str(manifest.file(image, first_modality)),
                "height": image["height"],
                "width": image["width"],
                "files": {name: manifest.source(image, name) for name in modalities},
                "instances": instances[image["id"]],
            }
            for image in manifest.images
        ]

    def _set_up_maps(self, manifest: Manifest, modalities: list[str]) -> None:
        """Hand `maps` to the step that they are for. Neither is of any use without the other."""
        steps = [step for step in self.pipeline.transforms if isinstance(step, ProbabilityMaps)]
        if not self._maps:
            if steps and "maps" not in modalities:
                raise InputError("dataset.pipeline has ProbabilityMaps, but dataset.maps is not set. Give its method.")
            return
        options = validated(MapOptions, {"seed": 0 if self.test_mode else None, **self._maps}, "dataset.maps")
        check_masks(manifest)
        if len(steps) != 1:
            raise InputError(
                f"dataset.maps is set, so the {self._location[1]} pipeline needs dict(type='ProbabilityMaps') once: "
                "after Registered, and before an ObjectCrop outside it and PackModalities."
            )
        steps[0].maker = MapMaker(options, manifest.classes, manifest.other_layers, manifest)


def _instances_by_image(manifest: Manifest) -> dict[int | str, list[dict[str, Any]]]:
    """The boxes as MMDetection's `LoadAnnotations` takes them, with labels from 0."""
    instances = defaultdict(list)
    for annotation in manifest.coco["annotations"]:
        x, y, width, height = annotation["bbox"]
        instances[annotation["image_id"]].append(
            {
                "bbox": [x, y, x + width, y + height],
                "bbox_label": annotation["category_id"] - 1,
                "ignore_flag": annotation["iscrowd"],
            }
        )
    return instances
