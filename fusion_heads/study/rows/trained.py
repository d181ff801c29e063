"""A row that trains a config."""

from pathlib import Path
from typing import Any

from mmengine.config import Config
from pydantic import Field, NonNegativeInt

from fusion_heads import shipped
from fusion_heads.config_files import dataset_of
from fusion_heads.data.manifest import SPLITS
from fusion_heads.errors import InputError
from fusion_heads.recipes import Recipe, combined
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.study.faults import Fault
from fusion_heads.study.folds import POOLED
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

    def __init__(self, name: str, spec: TrainedSpec, above: dict[str, Row], context: Context) -> None:
        super().__init__(name, spec, above, context)
        folds = list(range(context.folds)) if context.folds else [None]
        parent = context.work_folder / file_name(name)
        for number, fold in enumerate(folds):
            start = above[spec.start].own_runs[number] if spec.start else None
            self.own_runs.append(Run(name, _config(spec, context, fold), parent, context.inputs, start, fold))

    def predictions(self, split: str, fault: Fault | None = None) -> list[Prediction]:
        if fault and fault[0] not in self.own_runs[0].modalities:
            fault = None
        return [Prediction(run, split, fault) for run in self.own_runs]

    def detections(self, split: str, fault: Fault | None = None) -> Detections:
        return concatenate([prediction.read() for prediction in self.predictions(split, fault)])

    def detections_recipe(self, split: str, fault: Fault | None = None) -> Recipe:
        return combined([prediction.recipe() for prediction in self.predictions(split, fault)])

    def latency(self, timer: Timer) -> Latency:
        return timer.of_prediction(self.predictions("val")[0])


def _config(spec: TrainedSpec, context: Context, fold: int | None) -> Config:
    path = spec.config_path(context.study_folder)
    cfg = context.inputs.config(path, spec.options(context.cfg_options))
    if cfg.get("runner_type") != "FusionRunner" or "max_epochs" not in cfg.train_cfg:
        raise InputError(f"{path}: bench needs a config that inherits one of ours and trains by epoch.")
    cfg.setdefault("allow_changed", ["scale"])  # a changed test pipeline only predicts again
    cfg.randomness.seed = context.seed + spec.seed_offset
    datasets = {split: dataset_of(cfg, split) for split in SPLITS}
    if context.data_root is not None:
        for dataset in datasets.values():
            dataset["data_root"] = str(context.data_root)
    if context.folds and fold is not None:
        train, val = datasets["train"], datasets["val"]
        train["split"] = val["split"] = POOLED
        train["indices"], val["indices"] = context.inputs.fold(train, fold, context.folds)
    return cfg
