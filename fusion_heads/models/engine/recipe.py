"""What tells one training run from another, so that none replaces or resumes another's checkpoints."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fusion_heads.compat.config_text import parse_config_text
from fusion_heads.data.manifest import Manifest
from fusion_heads.files import digest
from fusion_heads.models.configs import dataset_of, plain

Recipe = dict[str, Any]  # dotted config key -> value, and `DATA` -> a hash

DATA = "the training data"
_SECTIONS = ("model", "train_dataloader", "train_cfg", "optim_wrapper", "param_scheduler", "load_from")
_NOT_TRAINING = (
    *("*._scope_", "model.*test_cfg.*", "train_cfg.val_*", "train_cfg.dynamic_intervals"),
    *("model.rule", "model.options*", "model.calibration", "model.plugins"),
    *("*.data_root", "*.dataset.name", "*.dataset.split", "*.num_workers", "*.pin_memory"),
    *("*.persistent_workers", "*.prefetch_factor"),
)
# A resumed run takes its weights and statistics from the checkpoint, whatever the config says.
_MAY_CHANGE_ON_RESUME = ("train_cfg.max_*", "model.*layers", "model.*precision", "model.*init_cfg*", "model.sensors.*")
# A config of release 0.2 spelt the same pipeline in other steps, and was saved after --resume had cleared load_from.
# Its learning rates come back with its optimiser.
_NOT_IN_0_2 = (DATA, "*.pipeline.*", "*.dataset.filter_cfg*", "*.sampler.*", "load_from", "model.new_layer_rate")


def training_recipe(cfg: Any, manifests: list[Manifest]) -> Recipe:
    """The sizes that `prepare` noted stand in for the files, which would take minutes to hash at every start."""
    data = []
    for manifest in manifests:
        sizes = [image["bytes"] for image in manifest.images]
        data.append([manifest.labels_digest(), sizes, manifest.coco["info"].get("statistics")])
    return _config_recipe(cfg) | {DATA: digest(data)}


def difference(cfg: Any, recipe: Recipe, checkpoint: dict[str, Any], resuming: bool) -> str | None:
    """In words, the first thing in which a checkpoint's training differs from `recipe`, which is that of `cfg`."""
    meta = checkpoint.get("meta", {})
    ignored = list(_MAY_CHANGE_ON_RESUME) if resuming else []
    if resuming and recipe.get("load_from") is None:
        ignored.append("load_from")
    earlier = meta.get("fusion_heads_recipe")
    if not isinstance(earlier, dict):
        saved = parse_config_text(meta.get("cfg"))
        if "model" not in saved:
            return "it does not say how it was trained"
        earlier = _config_recipe(saved) | {"the dataset": dataset_label(saved)}
        recipe = recipe | {"the dataset": dataset_label(cfg)}
        ignored += _NOT_IN_0_2
    for key in recipe | earlier:
        if earlier.get(key) != recipe.get(key) and not _matches(key, ignored):
            if key == DATA:
                return "it was trained on other frames or labels"
            return f"it has {key} = {earlier.get(key)!r}, and this run {recipe.get(key)!r}"
    return None


def dataset_label(cfg: Any) -> str:
    """The dataset's name, and that of its folder if it differs, for use in a folder's name."""
    dataset = dataset_of(cfg, "train") or dataset_of(cfg, "test") or dataset_of(cfg, "val")
    names = [dataset.get("name", "dataset")]
    if dataset.get("data_root"):
        names.append(Path(dataset["data_root"]).resolve().name)
    return "-".join(dict.fromkeys(names)).replace("/", "_")


def _config_recipe(cfg: Any) -> Recipe:
    sections = {name: plain(cfg.get(name)) for name in _SECTIONS}
    sections["randomness.seed"] = (cfg.get("randomness") or {}).get("seed")
    sections["auto_scale_lr.enable"] = bool((cfg.get("auto_scale_lr") or {}).get("enable"))
    leaves = (leaf for name, section in sections.items() for leaf in _leaves(name, section))
    return {key: value for key, value in leaves if not _matches(key, _NOT_TRAINING)}


def _leaves(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and any(isinstance(entry, dict) for entry in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(f"{key}.{name}", inner)
    else:
        yield key, value


def _matches(key: str, patterns: list[str] | tuple[str, ...]) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns)
