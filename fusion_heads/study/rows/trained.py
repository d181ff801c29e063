"""A row that trains a config."""

from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt

from fusion_heads import shipped
from fusion_heads.data.manifest import SPLITS
from fusion_heads.errors import InputError
from fusion_heads.structures.detections import Detections
from fusion_heads.study.faults import Fault
from fusion_heads.study.recipes import Recipe
from fusion_heads.study.records.schema import Latency, file_name
from fusion_heads.study.rows.base import Context, Options, Row, RowSpec, Timer, check_named_above
from fusion_heads.study.run import Prediction, Run


class TrainedSpec(RowSpec):
    config: str
    cfg_options: Options = Field(default={})
    maps: Options = Field(default={}, description="Changes `dataset.maps` in every split.")
    start: str | None = Field(default=None, description="The row whose trained weights it starts from.")
    seed_offset: NonNegativeInt = 0

    def needs(self) -> list[str]:
        return [self.start] if self.start else []

    def check(self, above: dict[str, RowSpec], study_folder: Path) -> None:
        check_named_above("start", self.needs(), above, (TrainedSpec,))
        self.config_path(study_folder)

    def describe(self) -> str:
        return self.config

    def config_path(self, study_folder: Path) -> Path:
        for folder in (study_folder, Path(), shipped.ROOT):
            if (folder / self.config).is_file():
                return folder / self.config
        raise InputError(f"no config {self.config} beside the study, in this folder or among the shipped ones.")

    def options(self, study_options: dict[str, Any]) -> dict[str, Any]:
        """All that it changes in its config, by dotted key."""
        options = study_options | self.cfg_options
        for key, value in self.maps.items():
            options |= {f"{split}_dataloader.dataset.maps.{key}": value for split in SPLITS}
        return options


class TrainedRow(Row):
    Spec = TrainedSpec
    run: Run

    def __init__(self, name: str, spec: TrainedSpec, above: dict[str, Row], context: Context) -> None:
        super().__init__(name, spec, above, context)
        self.config_path = spec.config_path(context.study_folder)
        self.options = spec.options(context.cfg_options)
        cfg = context.inputs.config(self.config_path, self.options)
        if cfg.get("runner_type") != "FusionRunner" or "max_epochs" not in cfg.train_cfg:
            raise InputError(f"{self.config_path}: bench needs a config that inherits one of ours and trains by epoch.")
        if context.data_root is not None:
            cfg.merge_from_dict({f"{split}_dataloader.dataset.data_root": str(context.data_root) for split in SPLITS})
        cfg.setdefault("allow_changed", ["scale"])  # a changed test pipeline only predicts again
        cfg.randomness.seed = context.seed + spec.seed_offset
        start = above[spec.start].run if spec.start else None
        self.run = Run(name, cfg, context.work_folder / file_name(name), context.inputs, start)

    def prediction(self, split: str, fault: Fault | None = None, guide: Prediction | None = None) -> Prediction:
        if fault and fault[0] not in self.run.modalities:
            fault = None
        return Prediction(self.run, split, fault, guide)

    def predictions(self, split: str, fault: Fault | None = None) -> list[Prediction]:
        return [self.prediction(split, fault)]

    def detections(self, split: str, fault: Fault | None = None) -> Detections:
        return self.prediction(split, fault).read()

    def detections_recipe(self, split: str, fault: Fault | None = None) -> Recipe:
        return self.prediction(split, fault).recipe()

    def latency(self, timer: Timer) -> Latency:
        return timer.of_prediction(self.prediction("val"))
