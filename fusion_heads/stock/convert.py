"""`to_fusion`: a stock config's detector, schedule and augmentation, on a prepared dataset's sensors."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict

from fusion_heads import shipped
from fusion_heads.config_files import dataset_of, resolve_config
from fusion_heads.data.manifest import SPLITS, dataset_folder
from fusion_heads.errors import InputError
from fusion_heads.stock.pipelines import YOLOX_SKIPS, fusion_pipeline, sections
from fusion_heads.stock.scaling import scale_images, set_epochs

_BASES = shipped.ROOT / "mm_configs" / "_base_"
# Variables that a stock config has already copied into its sections. They would describe a run that does not happen.
_LEFTOVERS = ("dataset_type", "data_root", "train_dataset", "backend_args", "tta_model", "max_epochs")
_CHOSEN_FROM_THE_MACHINE = ("num_workers", "persistent_workers", "pin_memory")
_COCO_CAP = 100


def to_fusion(
    base: ConfigDict,
    dataset: str,
    streams: list[list[str]],
    *,
    epochs: int | None = None,
    image_scale: float = 1,
    augment: Sequence[dict[str, Any]] = (),
) -> None:
    """Rewrite `base`, a config file's `_base_`, in place. The file's own keys are then merged over it as usual.

    Args:
        base: What the file inherits from a stock config.
        dataset: The name of a shipped or prepared dataset, a prepared dataset's folder, or a config that uses one.
        streams: The modalities that each backbone takes.
        epochs: Shortens or stretches the schedule, and moves a switch of pipelines with it.
        image_scale: Multiplies every image size in the pipelines and in `batch_augments`.
        augment: Further steps for each training pipeline. They come straight after the labels are loaded.
    """
    if not isinstance(base, dict) or "type" not in base.get("model", {}) or "train_dataloader" not in base:
        raise InputError("to_fusion needs the _base_ of a whole stock config, with its model and its dataloaders.")
    if "sensors" in base["model"]:
        raise InputError("to_fusion was given a config that is one of ours already. Set model.streams in its place.")
    cfg = ConfigDict(_unshared(base))
    data = _dataset_config(dataset)
    if dataset_of(data, "train").get("maps") or any("maps" in stream for stream in streams):
        raise InputError("to_fusion does not make maps from masks. Start from an aerial config for that.")

    if epochs is not None:
        set_epochs(cfg, epochs)
    if image_scale != 1:
        scale_images(cfg, image_scale)
    _use_sensors(cfg.model, data.model, streams)
    _use_data(cfg, data, augment)
    _use_runtime(cfg)
    base.clear()
    base.update({key: value for key, value in cfg.items() if key not in _LEFTOVERS and "pipeline" not in key})


def _dataset_config(dataset: str) -> Config:
    """One of our configs that uses the dataset, and so knows its classes, sensors, place and metric."""
    name = dataset.replace("-", "_")
    candidates = [
        Path(dataset),
        *(_BASES / "recipes" / f"{name}_{size}.py" for size in ("r50", "r18", "tiny")),
        *(folder / "configs" / "_base_" / "r50.py" for folder in (Path(dataset), dataset_folder(dataset))),
    ]
    for path in candidates:
        if path.is_file():
            return resolve_config(path)
    raise InputError(
        f"to_fusion: {dataset!r} is no shipped dataset, and neither it nor {dataset_folder(dataset)} is a folder with "
        "configs from `fusion-heads prepare`. Prepare the dataset, or set FUSION_HEADS_DATA."
    )


def _use_sensors(model: ConfigDict, ours: ConfigDict, streams: list[list[str]]) -> None:
    stock = model.get("data_preprocessor") or {}
    if stock.get("type", "DetDataPreprocessor") != "DetDataPreprocessor":
        raise InputError(f"to_fusion needs a DetDataPreprocessor, and this config has a {stock['type']}.")
    model.data_preprocessor = {
        "type": "ModalityPreprocessor",
        "weights_expect": {
            "mean": stock.get("mean") or [0, 0, 0],
            "std": stock.get("std") or [1, 1, 1],
            "bgr_to_rgb": bool(stock.get("bgr_to_rgb") or stock.get("rgb_to_bgr")),
        },
        "pad_size_divisor": stock.get("pad_size_divisor", 1),
        "batch_augments": stock.get("batch_augments"),
    }
    model.detector = model.type
    model.update(type="FusionDetector", classes=ours.classes, sensors=ours.sensors, streams=streams)
    model.update(layers="fast", precision="auto", new_layer_rate="full")
    # COCO has no ignore regions to speak of, so stock assigners train them as background.
    for section in sections(model.get("train_cfg")):
        if section.get("type") == "MaxIoUAssigner":
            section["type"] = "IgnoreAwareAssigner"
            if section.get("ignore_iof_thr", -1) < 0:
                section["ignore_iof_thr"] = 0.5

    cap = ours.test_cfg.get("rcnn", ours.test_cfg).get("max_per_img", _COCO_CAP)
    if cap > _COCO_CAP:  # crowded frames. A detector without NMS is bound by its queries.
        for section in sections(model.get("test_cfg")):
            if "nms" in section and "max_per_img" in section:
                section["max_per_img"] = max(section["max_per_img"], cap)


def _use_data(cfg: ConfigDict, data: Config, augment: Sequence[dict[str, Any]]) -> None:
    sensors = cfg.model.sensors
    for split in SPLITS:
        holder = cfg[f"{split}_dataloader"]  # the loader, and then each wrapper inside it
        for key in _CHOSEN_FROM_THE_MACHINE:
            holder.pop(key, None)
        while "dataset" in holder.dataset:
            holder = holder.dataset
            if "pipeline" in holder:
                holder.pipeline = fusion_pipeline(holder.pipeline, sensors)
        if "pipeline" not in holder.dataset:
            raise InputError(f"to_fusion cannot put one dataset in the place of a {holder.dataset.get('type')}.")
        pipeline = fusion_pipeline(holder.dataset.pipeline, sensors, augment if split == "train" else ())
        holder.dataset = {**dataset_of(data, split), "pipeline": pipeline}
    cfg.val_evaluator = data.val_evaluator
    cfg.test_evaluator = data.test_evaluator

    for hook in cfg.get("custom_hooks") or ():
        if hook["type"] == "PipelineSwitchHook":
            hook["switch_pipeline"] = fusion_pipeline(hook["switch_pipeline"], sensors, augment)
        elif hook["type"] == "YOLOXModeSwitchHook":
            hook["skip_type_keys"] = [f"Registered{name}" for name in hook.get("skip_type_keys", YOLOX_SKIPS)]


def _use_runtime(cfg: ConfigDict) -> None:
    runtime = Config.fromfile(_BASES / "runtime.py", import_custom_modules=False)
    imports = (cfg.get("custom_imports") or {}).get("imports", [])
    imports = [imports] if isinstance(imports, str) else list(imports)
    cfg.custom_imports = {"imports": runtime.custom_imports.imports + imports}
    cfg.runner_type = runtime.runner_type
    for key, value in runtime.to_dict().items():
        cfg.setdefault(key, value)
    cfg.default_hooks.visualization = runtime.default_hooks.visualization
    checkpoint = cfg.default_hooks.setdefault("checkpoint", runtime.default_hooks.checkpoint)
    if str(checkpoint.get("save_best")).startswith("coco/"):
        checkpoint.save_best = "auto"


def _unshared(value: Any) -> Any:
    """A copy in which no two sections are one object, as a stock config's val and test loaders are."""
    if isinstance(value, dict):
        return {key: _unshared(inner) for key, inner in value.items() if (key, inner) != ("_scope_", "mmdet")}
    if isinstance(value, list | tuple):
        return type(value)(map(_unshared, value))
    return copy.copy(value)
