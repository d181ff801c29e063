"""Late-fusion rules by name."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from fusion_heads.data.detections import Detections, outside_0_to_1
from fusion_heads.errors import InputError
from fusion_heads.late.plugins import load_installed_plugins

DEFAULT_RULE = "consensus"  # chosen, with its constants, by benchmark/late/choose_default.py
Function = Callable[..., Detections]


@dataclass(frozen=True)
class Rule:
    name: str
    function: Function
    probabilities: bool
    one_vote: bool
    search: Mapping[str, Sequence[Any]]

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given`, completed with the rule's defaults. An unknown option, or text for a number, is refused."""
        defaults = {p.name: p.default for p in list(inspect.signature(self.function).parameters.values())[1:]}
        for key, value in given.items():
            if key not in defaults:
                raise InputError(
                    f"Rule {self.name!r} has no option {key!r}. It takes: {', '.join(defaults) or 'none'}."
                )
            if isinstance(defaults[key], Real) and not isinstance(value, Real):
                raise InputError(f"Option {key!r} of rule {self.name!r} must be a number, not {value!r}.")
        options = defaults | dict(given)
        if missing := [key for key, value in options.items() if value is inspect.Parameter.empty]:
            raise InputError(f"Rule {self.name!r} needs the option {missing[0]!r}.")
        return options


RULES: dict[str, Rule] = {}


def rule(
    name: str, probabilities: bool = True, one_vote: bool = True, search: Mapping[str, Sequence[Any]] | None = None
) -> Callable[[Function], Function]:
    """Register `function(sources, **options) -> Detections` under `name`.

    Args:
        probabilities: Whether scores must be from 0 to 1.
        one_vote: Whether a source's second box on an object changes nothing. `check_rule` holds the rule to it.
        search: The values of each option that calibration tries.
    """

    def register(function: Function) -> Function:
        if name in RULES:
            raise InputError(f"The rule name {name!r} is taken by {RULES[name].function.__module__}. Choose another.")
        RULES[name] = Rule(name, function, probabilities, one_vote, search or {})
        return function

    return register


def find_rule(name: str) -> Rule:
    if name not in RULES:
        load_installed_plugins()
    if name not in RULES:
        raise InputError(f"Unknown rule {name!r}. Use one of {', '.join(sorted(RULES))}, or load its plug-in.")
    return RULES[name]


def fuse(sources: Sequence[Detections], rule: str = DEFAULT_RULE, **options: Any) -> Detections:
    """Fuse one table per source, each for any number of images."""
    chosen = find_rule(rule)
    options = chosen.options(options)
    if not sources:
        raise InputError("There is nothing to fuse. Give at least one source.")
    for index, source in enumerate(sources, 1):
        if not source.is_finite():
            raise InputError(f"Source {index} has a box or score that is NaN or infinite.")
        if chosen.probabilities and outside_0_to_1(source.scores).any():
            raise InputError(f"Source {index} has scores outside 0 to 1, but {rule} needs probabilities. Calibrate it.")
    fused = chosen.function(sources, **options)
    if not isinstance(fused, Detections) or not fused.is_finite():
        raise InputError(f"Rule {rule!r} must return Detections with finite values. Run fusion-heads check-rule on it.")
    return fused
