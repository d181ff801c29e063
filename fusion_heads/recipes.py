"""Recipes: all that decides a training, a prediction or a score, as flat settings with a hash.

Paths, logging and source text are in no recipe, so moving the data or editing a comment outdates nothing.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fusion_heads.files import digest, file_digest
from fusion_heads.schema import Schema

UNKNOWN = "?"  # a setting that cannot be told here, such as the hash of data that is not at hand

# What each of our registered classes does. A recipe holds these words, so that renaming a class retrains nothing.
ROLES = {
    "AttentionMerge": "merge by attention",
    "Colour": "change one sensor's colours",
    "ConcatMerge": "merge by concatenation",
    "FusionDetector": "one detector",
    "GainJitter": "jitter one sensor's gain",
    "GateMerge": "merge by a gate",
    "IgnoreAwareAssigner": "assign around ignore regions",
    "LateFusion": "several detectors",
    "LoadModalities": "load the modalities",
    "ManifestDataset": "prepared dataset",
    "MaskFusion": "one detector with a mask encoder",
    "ModalityPreprocessor": "normalise the modalities",
    "ObjectCrop": "crop around an object",
    "PackModalities": "stack the modalities",
    "PosteriorBBoxHead": "box head with posteriors",
    "ProbabilityMaps": "make maps from masks",
    "RandomMisregistration": "move one sensor",
    "Registered": "one geometry for all modalities",
    "RegisteredCachedMixUp": "blend with a recent frame",
    "RegisteredCachedMosaic": "tile with recent frames",
    "RegisteredMixUp": "blend with another frame",
    "RegisteredMosaic": "tile with other frames",
    "RegisteredRandomAffine": "warp all modalities",
    "SensorFault": "spoil a sensor",
    "SumMerge": "merge by a sum",
}

_LATE_KEYS = ("rule", "options", "calibration", "plugins")
_DATA_LOCATION = ("name", "split", "data_root")
_LOADER_SPEED = ("pin_memory", "prefetch_factor", "timeout")
_BYSTANDER_HOOKS = ("logger", "checkpoint", "visualization", "timer")


class Recipe(Schema):
    key: str
    settings: dict[str, str]

    @classmethod
    def of(cls, content: Mapping[str, Any]) -> "Recipe":
        settings = dict(sorted(_flattened(content)))
        return cls(key=UNKNOWN if UNKNOWN in settings.values() else digest(settings), settings=settings)

    def changes_since(self, earlier: "Recipe") -> list[str]:
        """A line for each known setting that differs."""
        lines = []
        for name in sorted(self.settings.keys() | earlier.settings.keys()):
            before = earlier.settings.get(name, "not set")
            now = self.settings.get(name, "not set")
            if now not in (before, UNKNOWN):
                lines.append(f"{name}: {before} -> {now}")
        return lines


def combined(recipes: list[Recipe]) -> Recipe:
    """One recipe for the runs or predictions of all folds, which differ in their frames alone."""
    others = {f"fold {number}": recipe.key for number, recipe in enumerate(recipes[1:], 2)}
    return Recipe.of(recipes[0].settings | others)


def training_settings(cfg: Mapping[str, Any], modalities: list[str]) -> dict[str, Any]:
    """The part of a config that decides the trained weights. `modalities` are those that its model takes."""
    model = _trained_part(cfg["model"])
    model["sensors"] = {name: model["sensors"].get(name) for name in modalities}
    settings = {
        "model": model,
        "train_dataloader": _loader_settings(cfg["train_dataloader"]),
        "train_cfg": _without(cfg["train_cfg"], "val_interval", "val_begin", "dynamic_intervals"),
        "default_hooks": _without(cfg.get("default_hooks") or {}, *_BYSTANDER_HOOKS),
    }
    for key in ("optim_wrapper", "param_scheduler", "custom_hooks", "randomness"):
        settings[key] = cfg.get(key) or {}
    if (cfg.get("auto_scale_lr") or {}).get("enable"):
        settings["auto_scale_lr"] = cfg["auto_scale_lr"]
    return settings


def prediction_settings(cfg: Mapping[str, Any], split: str) -> dict[str, Any]:
    """The part of a config that decides what given weights detect in a split."""
    model = cfg["model"]
    tested = {key: model[key] for key in ("test_cfg", "rule", "options") if key in model}
    tested["members"] = {name: member.get("test_cfg", {}) for name, member in model.get("members", {}).items()}
    if model.get("calibration"):
        tested["calibration"] = local_file_digest(model["calibration"])
    loader = _without(_loader_settings(cfg[f"{split}_dataloader"]), "num_workers", "persistent_workers")
    return {"model": tested, "dataloader": loader}


def local_file_digest(path: str) -> str:
    file = Path(path).expanduser()
    return file_digest(file)[:16] if file.is_file() else UNKNOWN


def _trained_part(model: Mapping[str, Any]) -> dict[str, Any]:
    trained = _without(model, "test_cfg", *_LATE_KEYS)
    if "members" in model:
        trained["members"] = {name: _trained_part(member) for name, member in model["members"].items()}
    init_cfg = (model.get("backbone") or {}).get("init_cfg")
    if isinstance(init_cfg, Mapping):  # the weights count by their contents, wherever they lie
        trained["backbone"] = {**model["backbone"], "init_cfg": _without(init_cfg, "checkpoint")}
    test_proposals = (model.get("test_cfg") or {}).get("rpn")
    if test_proposals and "rpn_proposal" not in (model.get("train_cfg") or {}):
        trained["training_proposals"] = test_proposals  # MMDetection then trains with the settings for testing
    return trained


def _loader_settings(loader: Mapping[str, Any]) -> dict[str, Any]:
    return _without(loader, *_LOADER_SPEED) | {"dataset": _dataset_settings(loader["dataset"])}


def _dataset_settings(dataset: Mapping[str, Any]) -> dict[str, Any]:
    if "dataset" in dataset:  # a wrapper
        return {**dataset, "dataset": _dataset_settings(dataset["dataset"])}
    return _without(dataset, *_DATA_LOCATION)


def _without(mapping: Mapping[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}


def _flattened(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Dotted names, each with its value as text. Tuples are lists, and 1.0 is 1."""
    prefix = f"{name}." if name else ""
    if isinstance(value, Mapping):
        for key, entry in value.items():
            if key == "type" and isinstance(entry, str):
                yield prefix + key, ROLES.get(entry, entry)
            elif key != "_scope_":
                yield from _flattened(entry, f"{prefix}{key}")
    elif isinstance(value, list | tuple) and any(isinstance(entry, Mapping) for entry in value):
        for index, entry in enumerate(value):
            yield from _flattened(entry, f"{prefix}{index}")
    else:
        yield name, value if isinstance(value, str) else json.dumps(_plain(value))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(entry) for entry in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return getattr(value, "__qualname__", None) or repr(value)
