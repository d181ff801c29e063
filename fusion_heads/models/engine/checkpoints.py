"""Putting a checkpoint into a model, so that no layer stays random by accident."""

from typing import Any

from mmengine.logging import print_log
from torch import nn

from fusion_heads.compat.checkpoints import load_from_safe
from fusion_heads.errors import InputError
from fusion_heads.models.backbones.multi_stream import State
from fusion_heads.models.detectors.late_fusion import LateFusion


def load_weights(model: nn.Module, location: str, fine_tune: bool) -> dict[str, Any]:
    """Load `location` and return its checkpoint. A late model also takes one file per member, comma-separated.

    To be scored or resumed, a checkpoint must fit exactly. To fine-tune from, it must fill the backbones, which
    are adapted to the model's streams; heads that do not fit keep their initial weights, and are listed.
    """
    members = dict(model.members.items()) if isinstance(model, LateFusion) else {}
    locations = location.split(",") if members else [location]
    if len(locations) > 1 and len(locations) == len(members):
        for member, own in zip(members.values(), locations, strict=True):
            load_weights(member, own.strip(), fine_tune)
        return {}
    if len(locations) > 1:
        raise _one_per_member(location, members)

    checkpoint = load_from_safe(location)
    state = {key.removeprefix("module."): value for key, value in checkpoint.get("state_dict", checkpoint).items()}
    trained_on = tuple(checkpoint.get("meta", {}).get("dataset_meta", {}).get("classes", ()))
    if not fine_tune and trained_on and trained_on != model.classes:
        raise InputError(f"{location}: was trained on {trained_on}, but model.classes is {model.classes}.")
    joint = any(key.startswith("members.") for key in state)
    if len(members) > 1 and not joint and not fine_tune:
        raise _one_per_member(location, members)
    for name, detector in (members or {"": model}).items():
        own_state = _below(state, f"members.{name}.") if members and joint else state
        (_load_adapted if fine_tune else _load_exactly)(detector, own_state, location)
    return checkpoint


def _load_exactly(detector: Any, state: State, location: str) -> None:
    if misfits := _misfits(detector, state) + sorted(state.keys() - detector.state_dict().keys()):
        raise InputError(
            f"{location}: does not fit this model at {misfits[0]} and {len(misfits) - 1} more. "
            "Use the config that it was trained with, or fine-tune from it with load_from."
        )
    detector.load_state_dict(state)


def _load_adapted(detector: Any, state: State, location: str) -> None:
    backbone = detector.backbone.adapt(_below(state, "backbone."))
    state = {key: value for key, value in state.items() if not key.startswith("backbone.")}
    state |= {f"backbone.{key}": value for key, value in backbone.items()}
    misfits = _misfits(detector, state)
    if lost := [key for key in misfits if key.startswith("backbone.streams.")]:
        raise InputError(
            f"{location}: has no fitting weights for {lost[0]} and {len(lost) - 1} more. load_from needs a detector "
            "with this backbone; give a backbone's own weights as model.backbone.init_cfg.checkpoint."
        )
    if misfits:
        print_log(f"Not in {location}, or of another shape, so trained anew: {', '.join(misfits)}", "current")
    detector.load_state_dict({key: value for key, value in state.items() if key not in misfits}, strict=False)


def _misfits(detector: nn.Module, state: State) -> list[str]:
    return [
        key
        for key, value in detector.state_dict().items()
        if getattr(state.get(key), "shape", None) != value.shape and not key.endswith("num_batches_tracked")
    ]


def _below(state: State, prefix: str) -> State:
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}


def _one_per_member(location: str, members: dict[str, nn.Module]) -> InputError:
    example = ",".join(f"{name}.pth" for name in members)
    return InputError(
        f"{location}: late fusion takes a checkpoint trained with the late config, or one for each member in "
        f"order: --checkpoint {example}"
    )
