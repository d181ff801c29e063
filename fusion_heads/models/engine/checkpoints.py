"""Putting a checkpoint into a model, so that no layer stays random by accident."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import torch
from mmengine.logging import print_log
from torch import nn

from fusion_heads.compat.checkpoints import load_from_safe
from fusion_heads.errors import InputError
from fusion_heads.models.backbones.multi_stream import State
from fusion_heads.models.detectors.late_fusion import LateFusion
from fusion_heads.models.detectors.preprocessor import ModalityPreprocessor
from fusion_heads.models.engine.class_rows import rows_by_name, saved_classes
from fusion_heads.models.engine.inputs import Inputs, checkpoint_inputs, reconciled

Checkpoint = dict[str, Any]


def restore(model: nn.Module, location: str, given: Inputs, allowed: Collection[str]) -> tuple[Checkpoint, Inputs]:
    """Load `location` exactly, to test, predict or resume, and normalise frames as its training did.

    `given` and `allowed` are as for `reconciled`, whose result is returned after the checkpoint.
    """
    checkpoints = load_weights(model, location, fine_tune=False)
    trained = {own: checkpoint_inputs(own, checkpoint) for own, checkpoint in checkpoints.items()}
    inputs = reconciled(given, trained, allowed)
    use_statistics(model, inputs)
    return checkpoints.get(location, {}), inputs


def use_statistics(model: nn.Module, inputs: Inputs) -> None:
    for module in model.modules():
        if isinstance(module, ModalityPreprocessor):
            _use_statistics(module, inputs)


def load_weights(model: nn.Module, location: str, fine_tune: bool) -> dict[str, Checkpoint]:
    """Load the weights alone, and return each checkpoint by its location.

    A late model also takes one file for each member, with commas between. To be scored or resumed, a checkpoint must
    fit exactly. To fine-tune from, it must fill the backbones, which are adapted to the model's streams. Classes
    are carried over by name, and heads that do not fit keep their initial weights, and are listed.
    """
    members = dict(model.members.items()) if isinstance(model, LateFusion) else {}
    if members and "," in location:
        locations = [own.strip() for own in location.split(",")]
        if len(locations) != len(members):
            raise _one_per_member(location, members)
        checkpoints: dict[str, Checkpoint] = {}
        for member, own in zip(members.values(), locations, strict=True):
            checkpoints |= load_weights(member, own, fine_tune)
        return checkpoints

    checkpoint = load_from_safe(location)
    state = {key.removeprefix("module."): value for key, value in checkpoint.get("state_dict", checkpoint).items()}
    load = partial(_load_adapted, classes=saved_classes(checkpoint)) if fine_tune else _load_exactly
    if members and any(key.startswith("members.") for key in state):
        for name, member in members.items():
            load(member, _below(state, f"members.{name}."), location)
    elif len(members) > 1 and not fine_tune:
        raise _one_per_member(location, members)
    else:
        for detector in members.values() or [model]:
            load(detector, state, location)
    return {location: checkpoint}


def _use_statistics(preprocessor: ModalityPreprocessor, inputs: Inputs) -> None:
    sensors = {name: dict(sensor) for name, sensor in preprocessor.sensors.items()}
    for name in sensors.keys() & inputs.statistics.keys():
        sensors[name] |= inputs.statistics[name].model_dump()
    preprocessor.sensors = sensors
    for key in ("mean", "std"):
        values = [float(value) for sensor in sensors.values() for value in sensor[key]]
        preprocessor.get_buffer(f"sensor_{key}").copy_(torch.tensor(values).view(-1, 1, 1))


def _load_exactly(detector: Any, state: State, location: str) -> None:
    unexpected = sorted(state.keys() - detector.state_dict().keys())
    if mismatched := _mismatched_keys(detector, state) + unexpected:
        raise InputError(
            f"{location}: does not fit this model at {mismatched[0]} and {len(mismatched) - 1} more. "
            "Use the config that it was trained with, or fine-tune from it with load_from."
        )
    detector.load_state_dict(state)


def _load_adapted(detector: Any, state: State, location: str, classes: Sequence[str] | None) -> None:
    backbone = detector.backbone.adapt(_below(state, "backbone."))
    state = {key: value for key, value in state.items() if not key.startswith("backbone.")}
    state |= {f"backbone.{key}": value for key, value in backbone.items()}
    state |= rows_by_name(state, classes, detector.state_dict(), detector.classes)
    mismatched = _mismatched_keys(detector, state)
    if lost := [key for key in mismatched if key.startswith("backbone.streams.")]:
        raise InputError(
            f"{location}: has no fitting weights for {lost[0]} and {len(lost) - 1} more. load_from needs a detector "
            "with this backbone; give a backbone's own weights as model.backbone.init_cfg.checkpoint."
        )
    if mismatched:
        print_log(f"Not in {location}, or of another shape, so trained anew: {', '.join(mismatched)}", "current")
    detector.load_state_dict({key: value for key, value in state.items() if key not in mismatched}, strict=False)


def _mismatched_keys(detector: nn.Module, state: State) -> list[str]:
    """The detector's keys that `state` lacks or has in another shape."""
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
