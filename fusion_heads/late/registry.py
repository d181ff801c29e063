"""Late-fusion rules by name, and the one way to run them."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from fusion_heads.errors import InputError
from fusion_heads.late.plugins import load_installed_plugins
from fusion_heads.structures.detections import Detections, concatenate, outside_0_to_1
from fusion_heads.structures.join import aligned

if TYPE_CHECKING:  # OpenCV is slow to import, and most rules need none
    from fusion_heads.maps.views import Masks
    from fusion_heads.metrics.matching import Matches

DEFAULT_RULE = "blend"  # chosen, with its constants, by benchmark/late/choose_default.py
Options = dict[str, Any]
State = dict[str, Any]  # what a fitted rule has learned, as plain JSON data
Matcher = Callable[[Detections], "Matches"]
_Definition = TypeVar("_Definition", bound=Callable[..., Any])
_FITTED_METHODS = ("fit", "__call__", "state_dict", "load_state_dict")


@dataclass(frozen=True)
class Rule:
    name: str
    function: Callable[..., Any]  # or the class of a fitted rule
    probabilities: bool
    one_vote: bool
    search: Mapping[str, Sequence[Any]]
    masks: bool = False
    fit_options: Callable[..., Options] | None = None
    images_apart: bool = True

    @property
    def has_state(self) -> bool:
        return inspect.isclass(self.function)

    @property
    def learns(self) -> bool:
        """Whether it sees labels in calibration, so that only frames that it did not see can judge it."""
        return self.has_state or self.fit_options is not None

    def options(self, given: Mapping[str, Any]) -> Options:
        """`given`, completed with the rule's defaults. An unknown option, or text for a number, is refused."""
        for key, value in given.items():
            if key not in self._defaults:
                known = ", ".join(self._defaults) or "none"
                raise InputError(f"Rule {self.name!r} has no option {key!r}. It takes: {known}.")
            if isinstance(self._defaults[key], Real) and not isinstance(value, Real):
                raise InputError(f"Option {key!r} of rule {self.name!r} must be a number, not {value!r}.")
        options = self._defaults | dict(given)
        if missing := [key for key, value in options.items() if value is inspect.Parameter.empty]:
            raise InputError(f"Rule {self.name!r} needs the option {missing[0]!r}.")
        return options

    def fit(
        self, match: Matcher, sources: Sequence[Detections], masks: "Masks | None", options: Mapping[str, Any]
    ) -> tuple[Options, State | None]:
        """All the rule's options, and its state, once it has learned from the labels. `options` are held."""
        completed = self.options(options)
        if self.fit_options:
            learned = self.fit_options(match, *self._inputs(sources, masks), **options)
            completed = completed | learned | dict(options)
        if not self.has_state:
            return completed, None
        model = self.function(**completed)
        model.fit(match, *self._inputs(sources, masks))
        try:
            # The rule always runs from its stored state, so a fresh fit and a saved one cannot differ.
            return completed, json.loads(json.dumps(model.state_dict(), default=_as_list, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Rule {self.name!r}: state_dict() must hold finite JSON data or arrays ({error})."
            ) from None

    def call(
        self, sources: Sequence[Detections], masks: "Masks | None", options: Options, state: State | None = None
    ) -> Any:
        """Whatever the rule returns, with no checks."""
        if not self.has_state:
            return self.function(*self._inputs(sources, masks), **options)
        if state is None:
            raise InputError(
                f"Rule {self.name!r} must be fitted first. Run fusion-heads calibrate on validation, "
                "and give its file as --calibration."
            )
        model = self.function(**options)
        try:
            model.load_state_dict(state)
        except (KeyError, TypeError, ValueError) as error:
            raise unfit_state(self.name, f"{type(error).__name__}: {error}") from None
        return model(*self._inputs(sources, masks))

    def run(
        self, sources: Sequence[Detections], masks: "Masks | None", options: Options, state: State | None = None
    ) -> Detections:
        """Check the sources, which are on one numbering, and fuse them. The result has their names and frames."""
        options = self.options(options)
        for index, source in enumerate(sources, 1):
            if not source.is_finite():
                raise InputError(f"Source {index} has a box or score that is NaN or infinite.")
            if self.probabilities and outside_0_to_1(source.scores).any():
                raise InputError(
                    f"Source {index} has scores outside 0 to 1, but {self.name} needs probabilities. Calibrate it."
                )
        fused = self.call(sources, masks, options, state)
        if not isinstance(fused, Detections) or not fused.is_finite():
            raise InputError(
                f"Rule {self.name!r} must return Detections with finite values. Run fusion-heads check-rule on it."
            )
        shared = concatenate([source[:0] for source in sources])
        return replace(fused, seen=shared.seen, names=shared.names)

    @cached_property
    def _defaults(self) -> Options:
        parameters = list(inspect.signature(self.function).parameters.values())
        if not self.has_state:
            parameters = parameters[2:] if self.masks else parameters[1:]
        return {parameter.name: parameter.default for parameter in parameters}

    def _inputs(self, sources: Sequence[Detections], masks: "Masks | None") -> list[Any]:
        """The arguments that come before the options."""
        if not self.masks:
            return [sources]
        if masks is None:
            raise InputError(f"Rule {self.name!r} needs masks. Give their folder, or the split's manifest, as --masks.")
        return [sources, masks]


def unfit_state(name: str, cause: str) -> InputError:
    return InputError(f"The calibration's state does not fit the rule {name!r} ({cause}). Run calibrate again.")


def _as_list(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"it has a {type(value).__name__}")
    return value.tolist()


RULES: dict[str, Rule] = {}


def rule(
    name: str,
    probabilities: bool = True,
    one_vote: bool = True,
    search: Mapping[str, Sequence[Any]] | None = None,
    masks: bool = False,
    fit: Callable[..., Options] | None = None,
    images_apart: bool = True,
) -> Callable[[_Definition], _Definition]:
    """Register `function(sources, **options) -> Detections`, or the class of a fitted rule, under `name`.

    The class takes the options, and has `fit(match, sources)`, `__call__(sources)`, `state_dict()` and
    `load_state_dict(state)`. `match(detections)` gives their `Matches` with the validation labels.

    Args:
        probabilities: Whether scores must be from 0 to 1.
        one_vote: Whether a source's second box on an object changes nothing. `check_rule` holds the rule to it.
        search: The values of each option that calibration tries.
        masks: Whether the images' class masks follow the sources as an argument.
        fit: `fit(match, sources, [masks,] **settled) -> options`, for a function whose options calibration should
            learn. `settled` are the options that are given or searched.
        images_apart: Whether an image's result is the same whatever other images are fused with it.
    """

    def register(function: _Definition) -> _Definition:
        if name in RULES:
            raise InputError(f"The rule name {name!r} is taken by {RULES[name].function.__module__}. Choose another.")
        if inspect.isclass(function) and (missing := [one for one in _FITTED_METHODS if one not in dir(function)]):
            raise InputError(f"The class of the rule {name!r} needs the method {missing[0]}.")
        RULES[name] = Rule(name, function, probabilities, one_vote, search or {}, masks, fit, images_apart)
        return function

    return register


def box_rules() -> list[str]:
    """The names of the rules that need no masks."""
    return [name for name, one in RULES.items() if not one.masks]


def plain_rules() -> list[str]:
    """The names of the rules that need neither masks nor fitting."""
    return [name for name in box_rules() if not RULES[name].has_state]


def find_rule(name: str) -> Rule:
    if name not in RULES:
        load_installed_plugins()
    if name not in RULES:
        raise InputError(f"Unknown rule {name!r}. Use one of {', '.join(sorted(RULES))}, or load its plug-in.")
    return RULES[name]


class Calibrated(Protocol):
    """What `fuse` needs of a `Calibration`."""

    def fuse(
        self, sources: Sequence[Detections], rule: str | None = None, masks: "Masks | None" = None, **options: Any
    ) -> Detections: ...


def fuse(
    sources: Sequence[Detections],
    rule: str | None = None,
    calibration: Calibrated | None = None,
    masks: "Masks | None" = None,
    **options: Any,
) -> Detections:
    """Fuse the sources' detections, each for any number of images.

    With no `rule`, it is the calibration's choice, or else the default. `masks` go to a rule that takes them.
    """
    if not sources:
        raise InputError("There is nothing to fuse. Give at least one source.")
    if calibration is not None:
        return calibration.fuse(sources, rule, masks, **options)
    return find_rule(rule or DEFAULT_RULE).run(aligned(sources), masks, options)
