"""A row that fuses other rows' detections by a rule."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from fusion_heads.errors import InputError
from fusion_heads.late import Calibration, fuse
from fusion_heads.late.fitting import CrossValidation, calibrate_rule
from fusion_heads.late.registry import find_rule
from fusion_heads.maps.views import check_masks, manifest_masks
from fusion_heads.recipes import Recipe
from fusion_heads.structures.detections import Detections
from fusion_heads.study.faults import Fault, check_maps, misalignment_with
from fusion_heads.study.records.schema import Latency
from fusion_heads.study.rows.base import Context, Options, Row, RowSpec, Timer, check_named_above
from fusion_heads.study.rows.realigned import RealignedSpec
from fusion_heads.study.rows.rule_behaviour import rule_behaviour
from fusion_heads.study.rows.trained import TrainedSpec
from fusion_heads.study.run import Prediction


class LateSpec(RowSpec):
    rule: str
    sources: list[str] = Field(min_length=1)
    options: Options = Field(default={})
    calibrate: bool = False
    maps: Options = Field(default={}, description="`shift` and `fault`, for a rule that takes masks.")

    def needs(self) -> list[str]:
        return self.sources

    def check(self, above: dict[str, RowSpec], study_folder: Path) -> None:
        check_named_above("sources", self.sources, above, (TrainedSpec, RealignedSpec))
        rule = find_rule(self.rule)
        rule.options(self.options)
        if rule.has_state and not self.calibrate:
            raise InputError(f"the rule {self.rule} is fitted on validation. Add calibrate: true.")
        if self.maps and not rule.masks:
            raise InputError(f"the rule {self.rule} takes no masks. Remove maps.")
        check_maps(self.maps)

    def describe(self) -> str:
        text = f"{self.rule} of {' + '.join(self.sources)}"
        if self.calibrate:
            text = f"calibrated {text}"
        if "boxes" in self.options:
            text = f"{text}, {self.options['boxes']} boxes"
        return text


class LateRow(Row):
    """A calibrated row is cross-validated on validation, and fitted on all of validation for the test split."""

    Spec = LateSpec

    def __init__(self, name: str, spec: LateSpec, above: dict[str, Row], context: Context) -> None:
        super().__init__(name, spec, above, context)
        self.sources = [above[source] for source in spec.sources]
        self.rule = find_rule(spec.rule)
        self.inputs = context.inputs
        self._fits: dict[tuple[str, str], Any] = {}

    def check(self) -> None:
        super().check()
        if self.rule.masks:
            check_masks(self.inputs.manifest(self.runs()[0].dataset("val")))

    def modalities(self) -> list[str]:
        names = super().modalities()
        return [*names, "maps"] if self.rule.masks and "maps" not in names else names

    def uses_masks(self) -> bool:
        return self.rule.masks or super().uses_masks()

    def predictions(self, split: str, fault: Fault | None = None) -> list[Prediction]:
        needed = [prediction for source in self.sources for prediction in source.predictions(split, fault)]
        if self.spec.calibrate:
            needed += [prediction for source in self.sources for prediction in source.predictions("val")]
        return needed

    def detections(self, split: str, fault: Fault | None = None) -> Detections:
        sources = [source.detections(split, fault) for source in self.sources]
        masks = self._masks(split, fault)
        if not self.spec.calibrate:
            return fuse(sources, self.rule.name, masks=masks, **self.spec.options)
        if split == "val":
            return self._cross_validation().fuse(sources, masks=masks)
        return fuse(sources, calibration=self._calibration(), masks=masks)

    def detections_recipe(self, split: str, fault: Fault | None = None) -> Recipe:
        settings: dict[str, Any] = {"rule": self.rule.name, "behaviour": self._behaviour}
        settings["sources"] = self._source_keys(split, fault)
        if self.spec.calibrate:
            settings["options"] = self.spec.options
            settings["fitted_on"] = {"sources": self._source_keys("val"), "labels": self.labels_digest("val")}
        else:
            settings["options"] = self.rule.options(self.spec.options)
        if self.rule.masks:
            misalignment = misalignment_with(self.spec.maps, fault)
            settings["masks"] = {"shift": misalignment.shift, "fault": misalignment.fault}
        return Recipe.of(settings)

    def fitted(self, split: str) -> list[dict[str, Any]] | None:
        if not self.spec.calibrate:
            return None
        calibrations = self._cross_validation().calibrations.values() if split == "val" else [self._calibration()]
        return [calibration.state_dict() for calibration in calibrations]

    def latency(self, timer: Timer) -> Latency:
        sources = [source.detections("val") for source in self.sources]
        frames = [
            [replace(source[source.image == image], seen=image) for source in sources]
            for image in self.truth("val").images[:, None]
        ]
        masks = self._masks("val")
        rule_ms = timer.median_ms(
            lambda index: fuse(frames[index], self.rule.name, masks=masks, **self.spec.options), len(frames)
        )
        detectors = [timer.of_row(source) for source in self.sources]
        return detectors[0].model_copy(update={"ms": rule_ms + sum(detector.ms for detector in detectors)})

    @cached_property
    def _behaviour(self) -> str:
        return self.inputs.once(
            ("behaviour", self.rule.name, repr(self.spec.options), len(self.sources), self.spec.calibrate),
            lambda: rule_behaviour(self.rule.name, self.spec.options, len(self.sources), self.spec.calibrate),
        )

    def _source_keys(self, split: str, fault: Fault | None = None) -> dict[int, str]:
        return {number: source.detections_recipe(split, fault).key for number, source in enumerate(self.sources)}

    def _masks(self, split: str, fault: Fault | None = None) -> Any:
        if not self.rule.masks:
            return None
        return manifest_masks(
            self.inputs.manifest(self.runs()[0].dataset(split)), misalignment_with(self.spec.maps, fault)
        )

    def _cross_validation(self) -> CrossValidation:
        return self._fit("val", CrossValidation)

    def _calibration(self) -> Calibration:
        return self._fit("test", calibrate_rule)

    def _fit(self, split: str, fit: Any) -> Any:
        """Fitted once for the sources' present detections, with every sensor intact."""
        key = (split, self.detections_recipe("val").key)
        if key not in self._fits:
            sources = {f"{n}: {source.name}": source.detections("val") for n, source in enumerate(self.sources, 1)}
            arguments = (self.metric("val"), self.rule.name, self.spec.options, self._masks("val"))
            self._fits[key] = fit(self.truth("val"), sources, *arguments)
        return self._fits[key]
