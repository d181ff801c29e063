"""Refusing a `cfg_options` key that nothing reads. MMEngine would add it to the config, and the run would ignore it.

A section with a `type` takes the arguments of that class. The sections without one are listed here.
"""

import difflib
import inspect
from collections.abc import Iterator
from typing import Any

from mmdet import registry
from mmengine.runner import LogProcessor, Runner
from torch.utils.data import DataLoader

from fusion_heads.compat.configs import merged
from fusion_heads.errors import InputError
from fusion_heads.models.channels import Sensor
from fusion_heads.models.datasets.transforms.maps import MapOptions

Key = tuple[str, ...]

_TOP_LEVEL = {
    *("runner_type", "custom_imports", "allow_changed", "find_unused_parameters", "model_wrapper_cfg", "sync_bn"),
    *("compile", "activation_checkpointing", "efficient_conv_bn_eval", "tta_model", "tta_pipeline"),
}
_PROPOSALS = {"nms_pre", "max_per_img", "nms", "min_bbox_size"}
_TARGETS = {"assigner", "sampler", "pos_weight"}
# By the end of the section's key. The first that fits is used.
_UNTYPED = {
    "randomness": {"seed", "diff_rank_seed", "deterministic"},
    "auto_scale_lr": {"enable", "base_batch_size"},
    "custom_imports": {"imports", "allow_failed_imports"},
    "env_cfg": {"cudnn_benchmark", "mp_cfg", "dist_cfg", "resource_limit"},
    "mp_cfg": {"mp_start_method", "opencv_num_threads"},
    "paramwise_cfg": {
        *("custom_keys", "bias_lr_mult", "bias_decay_mult", "norm_decay_mult", "dwconv_decay_mult"),
        *("flat_decay_mult", "dcn_offset_lr_mult", "bypass_duplicate"),
    },
    "clip_grad": {"type", "max_norm", "norm_type", "clip_value", "error_if_nonfinite", "foreach"},
    "dataset.maps": set(MapOptions.model_fields),
    "test_cfg.rpn": _PROPOSALS,
    "test_cfg.rcnn": {"score_thr", "nms", "max_per_img"},
    "train_cfg.rpn_proposal": _PROPOSALS,
    "train_cfg.rpn": _TARGETS | {"allowed_border"},
    "train_cfg.rcnn": _TARGETS,
    "nms": {
        *("type", "iou_threshold", "class_agnostic", "split_thr", "offset", "score_threshold", "max_num"),
        *("sigma", "min_score", "method"),
    },
}
_ONE_STAGE = {"test_cfg": _PROPOSALS | {"score_thr"}, "train_cfg": _TARGETS | {"allowed_border"}}
_TWO_STAGE = {"test_cfg": {"rpn", "rcnn"}, "train_cfg": {"rpn", "rpn_proposal", "rcnn"}}
_DEFAULT_HOOKS = {"runtime_info", "timer", "sampler_seed", "logger", "param_scheduler", "checkpoint"}
# What MMEngine takes out of a section before it builds the section's class.
_TAKEN_OUT = {
    "optim_wrapper": {"constructor", "paramwise_cfg"},
    "param_scheduler": {"convert_to_iter_based"},
    "norm_cfg": {"requires_grad"},
}
_REGISTRIES = (
    *(registry.MODELS, registry.TASK_UTILS, registry.DATASETS, registry.TRANSFORMS, registry.DATA_SAMPLERS),
    *(registry.OPTIMIZERS, registry.OPTIM_WRAPPERS, registry.PARAM_SCHEDULERS, registry.LOOPS, registry.HOOKS),
    *(registry.METRICS, registry.VISUALIZERS),
)


def check_options(source: object, in_file: dict[str, Any], changed: dict[str, Any], options: dict[str, Any]) -> None:
    """`changed` is the config `in_file` with `options` applied. A key that the file itself sets is taken on trust."""
    for key in _keys(options):
        problem = _problem(key, in_file, changed)
        if problem:
            raise InputError(f"{source}: nothing reads the option {'.'.join(key)}. {problem}")


def _problem(key: Key, in_file: dict[str, Any], changed: dict[str, Any]) -> str | None:
    if key[0] == "model" and key[-1] == "num_classes" and "bbox_head" in key:
        return "Set model.classes, from which it follows."
    for depth, name in enumerate(key):
        known = _known(changed, key[:depth])
        if known is None or name in known or name == "_delete_":
            continue
        # A top-level variable has been copied to where it is used by the time that an option changes it.
        if name in _children(_at(in_file, key[:depth])) and (depth > 0 or _has_own_code(changed)):
            continue
        nearest = _nearest(key, in_file)
        advice = f"Did you mean {nearest}? " if nearest else ""
        return f"{advice}If code of your own reads it, give it a value in the config file first."
    return None


def _known(cfg: dict[str, Any], key: Key) -> set[str] | None:
    """The keys that are read in the section at `key`, or None if any may be."""
    section = _at(cfg, key)
    if not isinstance(section, dict):
        return None
    if not key:
        return _arguments(Runner) - {"cfg"} | _TOP_LEVEL
    if key[:2] == ("model", "members") and len(key) > 2:
        shared = {name: value for name, value in cfg["model"].items() if name != "members"}
        member = merged(shared, _at(cfg, key[:3])) | {"type": "FusionDetector"}
        return _known({"model": member}, ("model", *key[3:]))
    if key[0] == "model" and (names := _known_in_model(cfg["model"], key[1:])):
        return names
    if key == ("default_hooks",):
        return _DEFAULT_HOOKS | {name for name, hook in section.items() if "type" in _children(hook)}
    if len(key) == 1 and key[0].endswith("_dataloader"):
        return _arguments(DataLoader) | {"num_batch_per_epoch"}
    if key == ("log_processor",) and "type" not in section:
        return _arguments(LogProcessor)
    for ending, names in _UNTYPED.items():
        if f".{'.'.join(key)}".endswith(f".{ending}"):
            return names
    built = _class_named(section.get("type"))
    if built is None:
        return None
    section_name = next(name for name in reversed(key) if not name.isdigit())
    return _arguments(built) | {"type", "_scope_"} | _TAKEN_OUT.get(section_name, set())


def _known_in_model(model: dict[str, Any], key: Key) -> set[str] | None:
    """As `_known`, for the sections of `model` whose keys depend on the rest of it."""
    members = model.get("members") or {}
    if not key:
        # A model passes what it does not take to `FusionDetector`, which passes the rest to the stock detector.
        classes = [_class_named(name) for name in (model.get("type"), "FusionDetector", model.get("detector"))]
        return {"type"}.union(*(_arguments(one) for one in classes if one))
    if key in (("train_cfg",), ("test_cfg",)):
        return _TWO_STAGE[key[0]] if model.get("roi_head") else _ONE_STAGE[key[0]]
    if key == ("members",):
        return {name for name, member in members.items() if "streams" in _children(member)}
    if key == ("sensors",):  # only a modality that some stream takes may be added
        streams = [stream for one in (model, *members.values()) for stream in _children(one).get("streams") or ()]
        return {"maps"} | {name for stream in streams for name in stream}
    if key[0] == "sensors":
        return set(Sensor.model_fields)
    return None


def _class_named(name: Any) -> Any:
    if not isinstance(name, str):
        return name
    return next((built for group in _REGISTRIES if (built := group.get(name))), None)


def _arguments(built: Any) -> set[str]:
    """The named arguments of a function, or of a class and of the parents to which it passes the others."""
    functions = [built]
    if inspect.isclass(built):
        functions = [vars(parent)["__init__"] for parent in built.__mro__ if "__init__" in vars(parent)]
        if built.__init__ is object.__init__:
            functions = [built.__new__]
    names = set()
    for function in functions:
        parameters = inspect.signature(function).parameters.values()
        names |= {one.name for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)}
        if not any(one.kind is one.VAR_KEYWORD for one in parameters):
            break
    return names - {"self", "cls"}


def _has_own_code(cfg: dict[str, Any]) -> bool:
    imports = (cfg.get("custom_imports") or {}).get("imports", ())
    return any(name != "fusion_heads.models" for name in ([imports] if isinstance(imports, str) else imports))


def _nearest(key: Key, cfg: dict[str, Any]) -> str | None:
    """A right key that ends as this one does, which is a forgotten section, or else one that is spelt like it."""
    top_level = _known(cfg, ()) or set()
    in_file = {right for right in _keys(cfg) if right[0] in top_level}
    sections = {right[:depth] for right in in_file for depth in range(len(right))}
    at_default = {(*section, name) for section in sections for name in _known(cfg, section) or ()}
    candidates = sorted((in_file | at_default) - {key})

    def likeness(right: Key) -> float:
        last = difflib.SequenceMatcher(None, key[-1], right[-1]).ratio()
        whole = difflib.SequenceMatcher(None, ".".join(key), ".".join(right)).ratio()
        same_section = key[-2:-1] == right[-2:-1] != ()
        return last + whole + (0.2 if right in in_file else 0) + (0.1 if same_section else 0)

    best = max(candidates, key=likeness)
    return ".".join(best) if likeness(best) > 1.1 else None


def _keys(options: Any, above: Key = ()) -> Iterator[Key]:
    """The full key of every value, however the options mix dotted keys and nested sections."""
    for name, value in _children(options).items():
        key = (*above, *str(name).split("."))
        has_sections = any(isinstance(inner, dict) for inner in _children(value).values())
        if has_sections or (isinstance(value, dict) and value):
            yield from _keys(value, key)
        else:
            yield key


def _children(section: Any) -> dict[str, Any]:
    if isinstance(section, list | tuple):
        return {str(index): entry for index, entry in enumerate(section)}
    return section if isinstance(section, dict) else {}


def _at(cfg: Any, key: Key) -> Any:
    for name in key:
        cfg = _children(cfg).get(name)
    return cfg
