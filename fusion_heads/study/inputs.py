"""The configs, data and initial weights that a study's runs start from, each read and hashed once."""

import copy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from mmengine.config import Config

from fusion_heads.config_files import resolve_config
from fusion_heads.data.manifest import Manifest, dataset_folder, open_manifest
from fusion_heads.errors import InputError
from fusion_heads.files import file_digest
from fusion_heads.metrics import Labels, read_labels
from fusion_heads.recipes import UNKNOWN, local_file_digest
from fusion_heads.study.folds import POOLED, fold_indices, pooled_manifest, write_pooled

_Value = TypeVar("_Value")
Dataset = Mapping[str, Any]  # a config's `*_dataloader.dataset`


class RunInputs:
    """What `bench` uses. Data that is not prepared is an error, and weights are downloaded."""

    def __init__(self) -> None:
        self._known: dict[tuple[Any, ...], Any] = {}

    def config(self, path: Path, options: dict[str, Any]) -> Config:
        """A fresh copy of the config, with `options` applied."""
        cfg = copy.deepcopy(self.once(("config", path), lambda: resolve_config(path)))
        if not all(_has_key(cfg, key) for key in options):
            self.once(("options", path, repr(options)), lambda: self._check_options(path, options))
        cfg.merge_from_dict(options)
        return cfg

    def manifest(self, dataset: Dataset) -> Manifest:
        location = (dataset["name"], dataset["split"], dataset.get("data_root"))
        if dataset["split"] == POOLED:
            folder = Path(dataset.get("data_root") or dataset_folder(dataset["name"]))
            return self.once(("manifest", *location), lambda: self._pooled(folder))
        return self.once(("manifest", *location), lambda: open_manifest(*location))

    def fold(self, dataset: Dataset, fold: int, folds: int) -> tuple[Any, Any]:
        """The `indices` of the frames that a fold trains on, and of those that it is scored on."""
        return fold_indices(self.manifest(dataset), fold, folds)

    def truth(self, dataset: Dataset) -> Labels:
        path = self.manifest(dataset).labels_path
        return self.once(("truth", path), lambda: read_labels(path))

    def pixels(self, dataset: Dataset) -> str:
        return self._hash(dataset, Manifest.pixels_digest)

    def boxes(self, dataset: Dataset) -> str:
        return self._hash(dataset, Manifest.boxes_digest)

    def labels(self, dataset: Dataset) -> str:
        return self._hash(dataset, Manifest.labels_digest)

    def weights(self, location: str) -> str:
        from fusion_heads.compat.checkpoints import fetch  # imports torch

        return self.once(("weights", location), lambda: file_digest(fetch(location))[:16])

    def once(self, key: tuple[Any, ...], compute: Callable[[], _Value]) -> _Value:
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]

    def _pooled(self, folder: Path) -> Manifest:
        manifest = pooled_manifest(folder)
        write_pooled(manifest)
        return manifest

    def _hash(self, dataset: Dataset, digest: Callable[[Manifest], str]) -> str:
        manifest = self.manifest(dataset)
        return self.once((digest, manifest.path), lambda: digest(manifest))

    def _check_options(self, path: Path, options: dict[str, Any]) -> None:
        """Only the classes that a config builds can tell whether they read a key that it does not have yet."""
        from fusion_heads.models.configs import read_config  # imports torch

        read_config(path, options)


class RunInputsAtHand(RunInputs):
    """What `report --check` uses. Nothing is downloaded, and what is not on this machine has an unknown hash."""

    def __init__(self, with_data: bool) -> None:
        super().__init__()
        self._with_data = with_data

    def weights(self, location: str) -> str:
        return UNKNOWN if "://" in location else local_file_digest(location)

    def fold(self, dataset: Dataset, fold: int, folds: int) -> tuple[Any, Any]:
        if self.labels(dataset) == UNKNOWN:
            return UNKNOWN, UNKNOWN
        return super().fold(dataset, fold, folds)

    def _pooled(self, folder: Path) -> Manifest:
        return pooled_manifest(folder)

    def _hash(self, dataset: Dataset, digest: Callable[[Manifest], str]) -> str:
        try:
            return super()._hash(dataset, digest) if self._with_data else UNKNOWN
        except InputError:
            return UNKNOWN

    def _check_options(self, path: Path, options: dict[str, Any]) -> None:
        """`bench` has checked them."""


def _has_key(cfg: Any, dotted_key: str) -> bool:
    for key in dotted_key.split("."):
        if not isinstance(cfg, Config | Mapping) or key not in cfg:
            return False
        cfg = cfg[key]
    return not isinstance(cfg, Mapping)  # a mapping given in its place can hold new keys
