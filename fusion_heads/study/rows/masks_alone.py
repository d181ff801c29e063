"""A row with no detector: the masks' own objects as boxes. It shows how much of a gain is the masks' labels."""

from pathlib import Path

from pydantic import Field

from fusion_heads.maps.misalignment import Misalignment
from fusion_heads.maps.objects import mask_detections
from fusion_heads.maps.views import Masks, check_masks, manifest_masks
from fusion_heads.recipes import Recipe
from fusion_heads.structures.detections import Detections
from fusion_heads.study.faults import Fault, check_maps, misalignment_with
from fusion_heads.study.records.schema import Latency
from fusion_heads.study.rows.base import Context, Options, Row, RowSpec, Timer, check_named_above
from fusion_heads.study.rows.trained import TrainedSpec
from fusion_heads.study.run import Prediction


class MasksAloneSpec(RowSpec):
    masks_of: str = Field(description="The row whose frames and metric it takes.")
    maps: Options = Field(default={}, description="A simulated `shift` and `fault`.")

    def needs(self) -> list[str]:
        return [self.masks_of]

    def check(self, above: dict[str, RowSpec], study_folder: Path) -> None:
        check_named_above("masks_of", [self.masks_of], above, (TrainedSpec,))
        check_maps(self.maps)

    def describe(self) -> str:
        return "no detector: the bounds of the masks' objects"


class MasksAloneRow(Row):
    Spec = MasksAloneSpec
    has_detector = False

    def __init__(self, name: str, spec: MasksAloneSpec, above: dict[str, Row], context: Context) -> None:
        super().__init__(name, spec, above, context)
        self.frames_from = above[spec.masks_of]
        self.inputs = context.inputs

    def check(self) -> None:
        super().check()
        check_masks(self.inputs.manifest(self.runs()[0].dataset("val")))

    def modalities(self) -> list[str]:
        return ["maps"]

    def uses_masks(self) -> bool:
        return True

    def predictions(self, split: str, fault: Fault | None = None) -> list[Prediction]:
        return self.frames_from.predictions(split)

    def detections(self, split: str, fault: Fault | None = None) -> Detections:
        truth = self.truth(split)
        masks = self._masks(split, misalignment_with(self.spec.maps, fault))
        return mask_detections({image: masks[image] for image in truth.images.tolist()}, truth.names)

    def detections_recipe(self, split: str, fault: Fault | None = None) -> Recipe:
        misalignment = misalignment_with(self.spec.maps, fault)
        masks = {"shift": misalignment.shift, "fault": misalignment.fault}
        return Recipe.of({"masks": masks, "pixels": self.inputs.pixels(self.runs()[0].dataset(split))})

    def latency(self, timer: Timer) -> Latency:
        masks = self._masks("val", Misalignment())
        frames = [{image: views} for image, views in masks.items()]
        ms = timer.median_ms(lambda index: mask_detections(frames[index]), len(frames))
        return timer.of_row(self.frames_from).model_copy(update={"ms": ms})

    def _masks(self, split: str, misalignment: Misalignment) -> Masks:
        return manifest_masks(self.inputs.manifest(self.runs()[0].dataset(split)), misalignment)
