"""What tells one training run from another, so that none replaces or resumes another's checkpoints."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fusion_heads.compat.config_text import parse_config_text
from fusion_heads.config_files import backbone_weights, dataset_of, streams_of
from fusion_heads.data.manifest import Manifest
from fusion_heads.files import digest
from fusion_heads.recipes import Recipe, training_settings

Settings = dict[str, Any]  # those of the training recipe, with `load_from` and `DATA`

DATA = "the training data"
# A study tells runs apart by these, but they are no reason to keep a run out of its folder.
_MAY_CHANGE = ("*.num_workers", "*.persistent_workers", "*_hooks.*")
# A resumed run takes its weights and statistics from the checkpoint, whatever the config says.
_MAY_CHANGE_ON_RESUME = ("train_cfg.max_*", "model.*layers", "model.*precision", "model.*init_cfg*", "model.sensors.*")
# A config of release 0.2 spelt the same pipeline in other steps, and was saved after --resume had cleared load_from.
# Its learning rates come back with its optimiser.
_NOT_IN_0_2 = (DATA, "*.pipeline.*", "*.dataset.filter_cfg*", "*.sampler.*", "load_from", "model.new_layer_rate")


def run_settings(cfg: Any, manifests: list[Manifest]) -> Settings:
    """The sizes that `prepare` noted stand in for the files, which would take minutes to hash at every start."""
    data = []
    for manifest in manifests:
        sizes = [image["bytes"] for image in manifest.images]
        data.append([manifest.boxes_digest(), sizes, manifest.coco["info"].get("statistics")])
    return _config_settings(cfg) | {DATA: digest(data)}


def difference(cfg: Any, recipe: Settings, checkpoint: dict[str, Any], resuming: bool) -> str | None:
    """In words, the first thing in which a checkpoint's training differs from `recipe`, which is that of `cfg`."""
    meta = checkpoint.get("meta", {})
    ignored = list(_MAY_CHANGE)
    if resuming:
        ignored += _MAY_CHANGE_ON_RESUME
    if resuming and recipe.get("load_from") is None:
        ignored.append("load_from")
    earlier = meta.get("fusion_heads_recipe")
    if not isinstance(earlier, dict):
        saved = parse_config_text(meta.get("cfg"))
        if "sensors" not in saved.get("model", {}) or "train_dataloader" not in saved:
            return "it does not say how it was trained"
        earlier = _config_settings(saved) | {"the dataset": dataset_label(saved)}
        recipe = recipe | {"the dataset": dataset_label(cfg)}
        ignored += _NOT_IN_0_2
    for key in recipe | earlier:
        if earlier.get(key) != recipe.get(key) and not _matches(key, ignored):
            if key == DATA:
                return "it was trained on other frames or labels"
            return f"it has {key} = {earlier.get(key)}, and this run {recipe.get(key)}"
    return None


def dataset_label(cfg: Any) -> str:
    """The dataset's name, and that of its folder if it differs, for use in a folder's name."""
    dataset = dataset_of(cfg, "train") or dataset_of(cfg, "test") or dataset_of(cfg, "val")
    names = [dataset.get("name", "dataset")]
    if dataset.get("data_root"):
        names.append(Path(dataset["data_root"]).resolve().name)
    return "-".join(dict.fromkeys(names)).replace("/", "_")


def _config_settings(cfg: Any) -> Settings:
    model = cfg["model"]
    modalities = [name for stream in streams_of(model) for name in stream]
    initial_weights = {"model.backbone.init_cfg.checkpoint": backbone_weights(model)}
    return Recipe.of(training_settings(cfg, modalities) | initial_weights).settings | {
        "load_from": cfg.get("load_from")
    }


def _matches(key: str, patterns: list[str] | tuple[str, ...]) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns)
