"""Calls of methods that torch and MMDetection keep private, each with the reason that no public one will do."""

from typing import Any

import torch
from torch import Tensor, nn


def convolve(conv: nn.Conv2d, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`conv` with other filters. `F.conv2d` would bypass its padding mode and a subclass's choice of algorithm."""
    return conv._conv_forward(inputs, weight, bias)


def autocast_is_on() -> bool:
    """The public test for a CPU's autocast has one name in torch 2.1 and another from 2.4."""
    return torch._C._is_any_autocast_enabled()


def clip_gradients(optim_wrapper: Any) -> None:
    """The public `step` clips and steps in one, and a loss scaler has to come between the two."""
    optim_wrapper._clip_grad()


def set_start(runner: Any, load_from: str | None, resume: bool) -> None:
    """Change what a built `Runner` will load. It has no setter."""
    runner._load_from, runner._resume = load_from, resume


def drop_validation(runner: Any) -> None:
    """A built `Runner` validates if its config had a loop for that, and has no setter."""
    runner._val_loop = None


def mark_loaded(runner: Any) -> None:
    """An override of `load_checkpoint` must say so, or the runner's next loop would load the file again."""
    runner._has_loaded = True
