"""Late-fusion rules by name."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fusion_heads.data.detections import Detections
from fusion_heads.errors import InputError

Rule = Callable[..., Detections]
RULES: dict[str, Rule] = {}


def rule(name: str) -> Callable[[Rule], Rule]:
    """Register `function(sources, **options) -> Detections` under `name`."""

    def register(function: Rule) -> Rule:
        if name in RULES:
            raise InputError(f"The rule name {name!r} is taken by {RULES[name].__module__}. Choose another.")
        RULES[name] = function
        return function

    return register


def rule_options(name: str, options: dict[str, Any]) -> dict[str, Any]:
    """`options` completed with the rule's defaults. An unknown rule or option is refused."""
    if name not in RULES:
        raise InputError(f"Unknown rule {name!r}. Use one of {', '.join(sorted(RULES))}.")
    parameters = list(inspect.signature(RULES[name]).parameters.values())[1:]
    names = [parameter.name for parameter in parameters]
    if unknown := options.keys() - set(names):
        raise InputError(f"Rule {name!r} has no option {unknown.pop()!r}. It takes: {', '.join(names) or 'none'}.")
    return {p.name: p.default for p in parameters if p.default is not p.empty} | options


def fuse(sources: Sequence[Detections], rule: str, **options: Any) -> Detections:
    """Fuse one table per source, each for any number of images. The sources are left unchanged."""
    options = rule_options(rule, options)
    if not sources:
        raise InputError("There is nothing to fuse. Give at least one source.")
    for index, source in enumerate(sources, 1):
        if not (np.isfinite(source.boxes).all() and np.isfinite(source.scores).all()):
            raise InputError(f"Source {index} has a box or score that is NaN or infinite.")
    return RULES[rule](sources, **options)
