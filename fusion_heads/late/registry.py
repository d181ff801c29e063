"""Late-fusion rules by name."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Protocol

from fusion_heads.errors import InputError
from fusion_heads.late.plugins import load_installed_plugins
from fusion_heads.structures.detections import Detections, concatenate, outside_0_to_1

if TYPE_CHECKING:  # OpenCV is slow to import, and most rules need none
    from fusion_heads.maps.views import Masks

DEFAULT_RULE = "consensus"  # chosen, with its constants, by benchmark/late/choose_default.py
Function = Callable[..., Detections]
Fitter = Callable[..., dict[str, Any]]


@dataclass(frozen=True)
class Rule:
    name: str
    function: Function
    probabilities: bool
    one_vote: bool
    search: Mapping[str, Sequence[Any]]
    masks: bool = False
    fit: Fitter | None = None

    def inputs(self, sources: Sequence[Detections], masks: "Masks | None") -> list[Any]:
        """The arguments that come before the options."""
        if self.masks and masks is None:
            raise InputError(f"Rule {self.name!r} needs masks. Give the split's manifest as --masks.")
        return [sources, masks] if self.masks else [sources]

    def keywords(self, masks: "Masks | None") -> dict[str, Any]:
        """What `fuse` takes besides the options."""
        return {"masks": masks} if self.masks else {}

    def options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """`given`, completed with the rule's defaults. An unknown option, or text for a number, is refused."""
        parameters = list(inspect.signature(self.function).parameters.values())
        defaults = {parameter.name: parameter.default for parameter in parameters[1 + self.masks :]}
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
    name: str,
    probabilities: bool = True,
    one_vote: bool = True,
    search: Mapping[str, Sequence[Any]] | None = None,
    masks: bool = False,
    fit: Fitter | None = None,
) -> Callable[[Function], Function]:
    """Register `function(sources, **options) -> Detections` under `name`.

    Args:
        probabilities: Whether scores must be from 0 to 1.
        one_vote: Whether a source's second box on an object changes nothing. `check_rule` holds the rule to it.
        search: The values of each option that calibration tries.
        masks: Whether the function takes the images' class masks as its second argument.
        fit: `fit(match, sources, [masks,] **settled) -> options`, for constants that calibration should learn.
            `match(table)` gives `Matches` with the validation labels; `settled` are the options given or searched.
    """

    def register(function: Function) -> Function:
        if name in RULES:
            raise InputError(f"The rule name {name!r} is taken by {RULES[name].function.__module__}. Choose another.")
        RULES[name] = Rule(name, function, probabilities, one_vote, search or {}, masks, fit)
        return function

    return register


def box_rules() -> list[str]:
    """The names of the rules that need nothing but detections."""
    return [name for name, one in RULES.items() if not one.masks]


def find_rule(name: str) -> Rule:
    if name not in RULES:
        load_installed_plugins()
    if name not in RULES:
        raise InputError(f"Unknown rule {name!r}. Use one of {', '.join(sorted(RULES))}, or load its plug-in.")
    return RULES[name]


class Calibrated(Protocol):
    """What `fuse` needs of a `Calibration`."""

    rules: dict[str, dict[str, Any]]

    @property
    def best_rule(self) -> str: ...

    def apply(self, sources: Sequence[Detections]) -> list[Detections]: ...


def fuse(
    sources: Sequence[Detections],
    rule: str | None = None,
    calibration: Calibrated | None = None,
    masks: "Masks | None" = None,
    **options: Any,
) -> Detections:
    """Fuse the sources' detections, each for any number of images. `masks` go to a rule that takes them."""
    chosen = find_rule(rule or (calibration.best_rule if calibration else DEFAULT_RULE))
    if not sources:
        raise InputError("There is nothing to fuse. Give at least one source.")
    if calibration:
        sources = calibration.apply(sources)
        options = calibration.rules.get(chosen.name, {}) | options
    options = chosen.options(options)
    for index, source in enumerate(sources, 1):
        if not source.is_finite():
            raise InputError(f"Source {index} has a box or score that is NaN or infinite.")
        if chosen.probabilities and outside_0_to_1(source.scores).any():
            raise InputError(
                f"Source {index} has scores outside 0 to 1, but {chosen.name} needs probabilities. Calibrate it."
            )
    fused = chosen.function(*chosen.inputs(sources, masks), **options)
    if not isinstance(fused, Detections) or not fused.is_finite():
        raise InputError(
            f"Rule {chosen.name!r} must return Detections with finite values. Run fusion-heads check-rule on it."
        )
    return replace(fused, seen=concatenate([source[:0] for source in sources]).seen)
