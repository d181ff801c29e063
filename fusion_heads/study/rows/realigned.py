"""A row whose detector is given shifted masks that another row's detections have moved back."""

from dataclasses import replace
from pathlib import Path

from pydantic import Field

from fusion_heads.errors import InputError
from fusion_heads.recipes import Recipe, combined
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.study.faults import Fault
from fusion_heads.study.records.schema import Latency
from fusion_heads.study.rows.base import Context, Row, RowSpec, Timer, check_named_above
from fusion_heads.study.rows.trained import TrainedSpec
from fusion_heads.study.run import Prediction


class RealignedSpec(RowSpec):
    realign: str = Field(description="The row whose detector takes the masks.")
    by: str = Field(description="The row whose detections move them back.")

    def needs(self) -> list[str]:
        return [self.realign, self.by]

    def check(self, above: dict[str, RowSpec], study_folder: Path) -> None:
        check_named_above("realign", [self.realign], above, (TrainedSpec,))
        check_named_above("by", [self.by], above, (TrainedSpec,))

    def describe(self) -> str:
        return f"the {self.realign} detector, with masks realigned by {self.by}"


class RealignedRow(Row):
    Spec = RealignedSpec

    def __init__(self, name: str, spec: RealignedSpec, above: dict[str, Row], context: Context) -> None:
        super().__init__(name, spec, above, context)
        self.detector = above[spec.realign]
        self.guide = above[spec.by]

    def check(self) -> None:
        super().check()
        if not self.detector.uses_masks():
            raise InputError("realign must name a row that takes maps made from masks.")

    def predictions(self, split: str, fault: Fault | None = None) -> list[Prediction]:
        return self._guided(split, fault) + self.guide.predictions(split, fault)

    def detections(self, split: str, fault: Fault | None = None) -> Detections:
        return concatenate([prediction.read() for prediction in self._guided(split, fault)])

    def detections_recipe(self, split: str, fault: Fault | None = None) -> Recipe:
        return combined([prediction.recipe() for prediction in self._guided(split, fault)])

    def latency(self, timer: Timer) -> Latency:
        guide = timer.of_row(self.guide)
        detector = timer.of_prediction(self._guided("val")[0])
        return guide.model_copy(update={"ms": guide.ms + detector.ms})

    def _guided(self, split: str, fault: Fault | None = None) -> list[Prediction]:
        pairs = zip(self.detector.predictions(split, fault), self.guide.predictions(split, fault), strict=True)
        return [replace(prediction, guide=guide) for prediction, guide in pairs]
