"""A fitted calibration: what is known of each source, each rule's constants, and what to use for each class."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.files import check_format, check_ours, format_header, read_json, write_text
from fusion_heads.late.calibration.box_errors import BoxErrors
from fusion_heads.late.calibration.score_maps import ScoreMap
from fusion_heads.late.registry import Options, State, find_rule
from fusion_heads.late.sources import presence
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.join import aligned, renumbered
from fusion_heads.structures.names import class_key

if TYPE_CHECKING:
    from fusion_heads.maps.views import Masks

VERSION = 2  # version 1 has only `sources` and `rules`
# Options that version 1 did not store, at the values that it was fitted with.
_FIRST_VERSION_OPTIONS: dict[str, Options] = {"context": {"judge": False, "everywhere": False}}


@dataclass(frozen=True)
class Calibration:
    __pydantic_config__: ClassVar = {"extra": "forbid", "allow_inf_nan": False}

    sources: list[ScoreMap]
    rules: dict[str, Options]  # rule -> its fitted options, the best rule first
    states: dict[str, State] = field(default_factory=dict)  # fitted rule -> what it learned
    box_errors: list[BoxErrors] = field(default_factory=list)  # one for each source, or none
    alone: dict[int, int] = field(default_factory=dict)  # category id -> the index of a source that beat fusion
    output: ScoreMap | None = None  # from the best rule's scores to the chance of a hit
    classes: dict[int, str] = field(default_factory=dict)  # what the category ids here stand for

    def __post_init__(self) -> None:
        if not self.sources or not self.rules:
            raise ValueError("it needs at least one source and one rule.")
        if len(self.box_errors) not in (0, len(self.sources)):
            raise ValueError("box_errors needs one entry for each source.")
        if not set(self.alone.values()) <= set(range(len(self.sources))):
            raise ValueError("alone names a source that is not there.")

    @property
    def best_rule(self) -> str:
        return next(iter(self.rules))

    def apply(self, sources: Sequence[Detections]) -> list[Detections]:
        """The sources, whose category ids are those of `classes`, with calibrated scores and fitted variances."""
        if len(sources) != len(self.sources):
            names = ", ".join(source.name for source in self.sources)
            raise InputError(f"The calibration is for {len(self.sources)} sources ({names}), not {len(sources)}.")
        mapped = [score_map.apply(source) for score_map, source in zip(self.sources, sources, strict=True)]
        if not self.box_errors:
            return mapped
        return [errors.apply(source) for errors, source in zip(self.box_errors, mapped, strict=True)]

    def fuse(
        self, sources: Sequence[Detections], rule: str | None = None, masks: "Masks | None" = None, **options: Any
    ) -> Detections:
        """Calibrate the sources and fuse them with the fitted constants, which `options` override.

        With no `rule` it is the best one, with its scores calibrated too. A class in which one source alone did
        better is then taken from that source.
        """
        sources = aligned(sources)
        ids = self._ids_of(sources)
        calibrated = self.apply([renumbered(source, ids) for source in sources])
        name = rule or self.best_rule
        fused = find_rule(name).run(calibrated, masks, self.rules.get(name, {}) | options, self.states.get(name))
        if rule is None and self.output:
            fused = self.output.apply(fused)
        if rule is None and self.alone:
            fused = _with_sources_alone(fused, calibrated, self.alone)
        return renumbered(fused, {new: old for old, new in ids.items()})

    def state_dict(self) -> dict[str, Any]:
        """All that was fitted, as plain JSON data. The best rule is named, because tools reorder keys."""
        return {"best_rule": self.best_rule} | json.loads(json.dumps(asdict(self)))

    def save(self, path: str | Path) -> None:
        check_replaceable(Path(path))
        write_text(Path(path), json.dumps(format_header("calibration", VERSION) | self.state_dict(), indent=1) + "\n")

    @classmethod
    def load(cls, path: str | Path) -> "Calibration":
        from fusion_heads.schema import validated  # pydantic is slow to import

        content = read_json(Path(path), unique_keys=True)
        is_first_version = isinstance(content, dict) and content.get("version") == 1
        check_format(Path(path), content, "calibration", 1 if is_first_version else VERSION)
        fields = {key: value for key, value in content.items() if key not in ("format", "version", "best_rule")}
        try:
            calibration = validated(cls, fields, f"{path}: a damaged calibration")
            best = str(content.get("best_rule", calibration.best_rule))
            if best not in calibration.rules:
                raise InputError(f"{path}: a damaged calibration: best_rule is none of its rules.")
        except InputError as error:
            raise InputError(f"{error} Run fusion-heads calibrate again.") from None
        rules = {best: calibration.rules[best]} | calibration.rules
        if is_first_version:
            rules = {name: _FIRST_VERSION_OPTIONS.get(name, {}) | options for name, options in rules.items()}
        return replace(calibration, rules=rules)

    def _ids_of(self, sources: Sequence[Detections]) -> dict[int, int]:
        """Our id for each of the sources' category ids, by name. Empty if they need no renumbering."""
        names = sources[0].names if sources else None
        if not self.classes or names is None or not names.classes or names.classes == self.classes:
            return {}
        ours = {class_key(name): category for category, name in self.classes.items()}
        if not any(class_key(name) in ours for name in names.classes.values()):
            raise InputError(
                f"The calibration is for the classes {', '.join(self.classes.values())}, but the sources have "
                f"{', '.join(names.classes.values())}. Calibrate on labels of these classes."
            )
        ids, unused = {}, max(self.classes) + 1
        for category, name in names.classes.items():
            ids[category] = ours.pop(class_key(name), unused)
            unused = max(unused, ids[category] + 1)
        return ids


def check_replaceable(path: Path) -> None:
    check_ours(path, json.dumps(format_header("calibration", VERSION)["format"]))


def _with_sources_alone(fused: Detections, sources: Sequence[Detections], alone: dict[int, int]) -> Detections:
    """`fused`, with some classes taken from one source each. In frames that the source did not see, they stay fused."""
    replaced = np.zeros(len(fused), dtype=bool)
    parts = []
    for index, source in enumerate(sources):
        categories = [category for category, chosen in alone.items() if chosen == index]
        replaced |= np.isin(fused.labels, categories) & presence([source], fused.image)[:, 0]
        parts.append(source[np.isin(source.labels, categories)])
    joined = concatenate([fused[~replaced], *parts])
    return replace(joined, seen=fused.seen, posteriors=None, variances=None)
