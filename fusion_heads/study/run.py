"""A run is one config trained with one seed. A prediction is that run's detections on one split."""

import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mmengine.config import Config

from fusion_heads.config_files import backbone_weights, dataset_of, streams_of
from fusion_heads.data.io.detections import read_detections
from fusion_heads.errors import InputError
from fusion_heads.files import digest, file_digest, read_json, replacing, write_text
from fusion_heads.maps.shifts import SHIFT
from fusion_heads.metrics import Metric
from fusion_heads.recipes import UNKNOWN, Recipe, prediction_settings, training_settings
from fusion_heads.schema import validated
from fusion_heads.structures.detections import Detections
from fusion_heads.study.faults import Fault
from fusion_heads.study.inputs import Dataset, RunInputs
from fusion_heads.study.records.schema import Cost


@dataclass(frozen=True)
class RunFolder:
    """The files of one run."""

    path: Path
    epochs: int

    @property
    def checkpoint(self) -> Path:
        return self.path / f"epoch_{self.epochs}.pth"

    def weights(self) -> str:
        return file_digest(self.checkpoint)[:16]

    def prediction(self, weights: str, name: str) -> Path:
        """Under the weights' hash, so that a run that is trained again never meets its old detections."""
        return self.path / "predictions" / weights / f"{name}.json"

    @property
    def cost_file(self) -> Path:
        return self.path / "cost.json"

    def read_cost(self) -> Cost:
        return validated(Cost, read_json(self.cost_file), self.cost_file)

    def write_cost(self, cost: Cost) -> None:
        write_text(self.cost_file, json.dumps(cost.model_dump(), indent=1) + "\n")

    def is_trained(self) -> bool:
        return self.checkpoint.is_file() and self.cost_file.is_file()

    def copy_to(self, other: "RunFolder") -> None:
        for file in (*self.path.glob("predictions/*/*.json"), self.checkpoint, self.cost_file):
            with replacing(other.path / file.relative_to(self.path)) as scratch:
                shutil.copyfile(file, scratch)


class Run:
    """Its folder is named after its training recipe, so a changed run never meets old files.

    Args:
        row: The row that it is trained for.
        cfg: The config, with its seed.
        parent: `<work folder>/<study>/<row>`.
        inputs: Where its data and initial weights are hashed.
        start: The run whose trained weights it is fine-tuned from.
        fold: The fold that it holds out, from 0, in a study that is cross-validated.
    """

    def __init__(
        self, row: str, cfg: Config, parent: Path, inputs: RunInputs, start: "Run | None", fold: int | None
    ) -> None:
        self.row, self.cfg, self.inputs, self.start, self.fold = row, cfg, inputs, start, fold
        self.name = row if fold is None else f"{row}, fold {fold + 1}"
        self.seed: int = cfg.randomness.seed
        self.streams = streams_of(cfg.model)
        self.modalities = list(dict.fromkeys(name for stream in self.streams for name in stream))
        self.recipe = Recipe.of(
            training_settings(cfg, self.modalities)
            | {"initial_weights": self._initial_weights()}
            | {"pixels": inputs.pixels(self.dataset("train")), "labels": inputs.boxes(self.dataset("train"))}
        )
        self.folder = RunFolder(parent / f"seed{self.seed}-{self.recipe.key}", cfg.train_cfg.max_epochs)
        # The checkpoint's hash. A record stands in for a checkpoint that has been deleted.
        self.weights: str | None = None

    def find_weights(self) -> None:
        if self.folder.is_trained():
            self.weights = self.folder.weights()

    def dataset(self, split: str) -> Dataset:
        return dataset_of(self.cfg, split)

    def metric(self, split: str) -> Metric:
        evaluator = self.cfg[f"{split}_evaluator"]
        settings = {key: evaluator[key] for key in ("setting", "cap") if key in evaluator}
        return Metric(evaluator.get("metric", "coco"), **settings)

    @property
    def makes_maps(self) -> bool:
        """Whether the model takes maps that are made from masks."""
        return bool(self.dataset("val").get("maps")) and "maps" in self.modalities

    @property
    def work(self) -> float:
        """Roughly in proportion to the training time: the heads cost about half a backbone."""
        return (len(self.streams) + 0.5) * self.folder.epochs

    def finished_elsewhere(self) -> RunFolder | None:
        """A folder, of any row or study in the work folder, in which this very run has finished."""
        work_folder = self.folder.path.parents[2]
        folders = (
            RunFolder(path, self.folder.epochs) for path in sorted(work_folder.glob(f"*/*/{self.folder.path.name}"))
        )
        return next((folder for folder in folders if folder.is_trained()), None)

    def lineage(self) -> list["Run"]:
        """This run, the one that it starts from, and so on."""
        return [self, *(self.start.lineage() if self.start else [])]

    def _initial_weights(self) -> dict[int, str]:
        if self.start:
            return {0: self.start.recipe.key}
        return {number: self.inputs.weights(location) for number, location in enumerate(weight_locations(self.cfg))}


def weight_locations(cfg: Config) -> list[str]:
    """Where the weights are that a config starts from."""
    if load_from := cfg.get("load_from"):
        return load_from.split(",") if "members" in cfg.model else [load_from]
    return backbone_weights(cfg.model)


@dataclass(frozen=True)
class Prediction:
    """With a `guide`, the masks are shifted and then moved back by the guide's detections."""

    run: Run
    split: str
    fault: Fault | None = None
    guide: "Prediction | None" = None

    def recipe(self) -> Recipe:
        return Recipe.of(self._settings() | {"weights": self.run.weights or UNKNOWN})

    @property
    def name(self) -> str:
        """Of its file. The weights are left out, because a job is given this name before it has trained them."""
        return f"{self.split}-{digest(Recipe.of(self._settings()).settings)}"

    @property
    def path(self) -> Path:
        if self.run.weights is None:
            raise InputError(f"{self.run.folder.checkpoint}: is missing. Run bench again.")
        return self.run.folder.prediction(self.run.weights, self.name)

    def is_saved(self) -> bool:
        return self.run.weights is not None and self.path.is_file()

    def maps(self) -> dict[str, Any]:
        """What it changes in the config's `dataset.maps`."""
        return {"shift": SHIFT, "realign": str(self.guide.path)} if self.guide else {}

    def read(self) -> Detections:
        return read_detections(self.path, self.run.inputs.truth(self.run.dataset(self.split)))

    def _settings(self) -> dict[str, Any]:
        settings = dict(self._fixed_settings)
        if self.guide:
            settings["realigned_by"] = self.guide.recipe().key
        return settings

    @cached_property
    def _fixed_settings(self) -> dict[str, Any]:
        settings = prediction_settings(self.run.cfg, self.split)
        settings["pixels"] = self.run.inputs.pixels(self.run.dataset(self.split))
        if self.fault:
            settings["fault"] = " ".join(self.fault)
        return settings
