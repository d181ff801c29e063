"""One config and seed: its identity, its training and its predictions."""

import copy
import shutil
from functools import cached_property
from pathlib import Path
from typing import Any

from fusion_heads.models.datasets.dataset import (
    open_manifest,  # first: it explains an OpenCV that MMEngine cannot import
)

# isort: split
from mmdet.registry import METRICS
from mmengine.config import Config

from fusion_heads.compat.checkpoints import fetch, load_from_safe
from fusion_heads.data.manifest import SPLITS, Manifest
from fusion_heads.errors import InputError
from fusion_heads.files import digest, file_digest, replacing
from fusion_heads.maps import realignment
from fusion_heads.metrics import Metric
from fusion_heads.models.configs import makes_maps, read_config, streams_of
from fusion_heads.study.clock import Clock
from fusion_heads.study.definition import TrainedRow
from fusion_heads.study.progress import Progress
from fusion_heads.study.running import Fault, config_for_test, quiet_runner, run_test


def load_config(row: TrainedRow) -> Config:
    return read_config(row.path, row.cfg_options)


def config_digest(cfg: Config) -> str:
    return digest(cfg.to_dict())


class Run:
    """Its folder is named after all that decides the trained weights, so a changed run never meets old files.

    `parent` is `<work folder>/<study>/<row>`. A run that is fine-tuned has the other run as its `start`.
    """

    def __init__(
        self,
        row: TrainedRow,
        seed: int,
        parent: Path,
        data_root: Path | None,
        fingerprints: dict[Path, str],
        start: "Run | None" = None,
    ) -> None:
        self.start = start
        self.row, self.seed, self.cfg, self._fingerprints = row, seed, load_config(row), fingerprints
        if self.cfg.get("runner_type") != "FusionRunner" or "max_epochs" not in self.cfg.train_cfg:
            raise InputError(f"{row.path}: bench needs a config that inherits one of ours and trains by epoch.")
        recipe = config_digest(self.cfg)
        if data_root is not None:
            self.cfg.merge_from_dict({f"{split}_dataloader.dataset.data_root": str(data_root) for split in SPLITS})
        self.cfg.randomness.seed = seed
        self.recipe = {"config": recipe, "initial_weights": self._initial_weights(), "train": self.data("train")}
        self.identity = f"seed{seed}-{digest(self.recipe)}"
        self.folder = parent / self.identity
        self.checkpoint = self.folder / f"epoch_{self.cfg.train_cfg.max_epochs}.pth"

    @property
    def twin(self) -> Path | None:
        """A folder, of any row or study in the work folder, in which this very run has finished."""
        finished = self.folder.parents[2].glob(f"*/*/{self.identity}/{self.checkpoint.name}")
        return min((checkpoint.parent for checkpoint in finished), default=None)

    @property
    def lacks_start(self) -> bool:
        return self.start is not None and not (self.start.checkpoint.is_file() or self.twin)

    def lineage(self) -> list["Run"]:
        """This run, and those that must be trained before it can be."""
        return [self, *(self.start.lineage() if self.start and self.lacks_start else ())]

    def manifest(self, split: str) -> Manifest:
        dataset = self.cfg[f"{split}_dataloader"].dataset
        return open_manifest(dataset.name, dataset.split, dataset.get("data_root"))

    def data(self, split: str) -> str:
        """The split's fingerprint. The runs of a study share them, so that each image is read once."""
        manifest = self.manifest(split)
        if manifest.path not in self._fingerprints:
            self._fingerprints[manifest.path] = manifest.fingerprint()
        return self._fingerprints[manifest.path]

    def metric(self, split: str) -> Metric:
        return METRICS.build(self.cfg[f"{split}_evaluator"]).metric

    @property
    def streams(self) -> list[list[str]]:
        return [list(stream) for stream in streams_of(self.cfg.model)]

    @property
    def makes_maps(self) -> bool:
        return makes_maps(self.cfg) and any("maps" in stream for stream in self.streams)

    @property
    def work(self) -> float:
        """Roughly in proportion to the training time: the heads cost about half a backbone."""
        return (len(self.streams) + 0.5) * self.cfg.train_cfg.max_epochs

    @cached_property
    def weights(self) -> str:
        return file_digest(self.checkpoint)[:16]

    def training(self) -> dict[str, Any]:
        """The time, device and versions of the training, as its checkpoint recorded them."""
        return load_from_safe(str(self.checkpoint))["message_hub"]["runtime_info"]["training"]

    def train(self, progress: Progress) -> None:
        """Train to the last epoch, from the latest checkpoint if there is one."""
        cfg = copy.deepcopy(self.cfg)
        cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
        cfg.default_hooks.checkpoint.update(by_epoch=True, save_last=True, filename_tmpl="epoch_{}.pth", out_dir=None)
        earlier = 0
        if any(self.folder.glob("epoch_*.pth")):
            cfg.resume, cfg.load_from = True, None
        elif self.start:
            cfg.load_from, earlier = str(self.start.checkpoint), self.start.training()["seconds"]
        clock = Clock(f"{self.row.name}, seed {self.seed}", self.row.path, self.work, earlier, progress)
        with quiet_runner(cfg, self.folder) as runner:
            runner.register_hook(clock)
            runner.train()

    def copy_from(self, twin: Path) -> None:
        for path in (*twin.glob("*.json"), twin / self.checkpoint.name):
            with replacing(self.folder / path.name) as scratch:
                shutil.copyfile(path, scratch)

    def predict(self, split: str, fault: Fault | None = None, maps: dict[str, Any] | None = None) -> Path:
        """The file of this checkpoint's detections on a split, written if it is not there yet.

        `maps` changes `dataset.maps`, to realign the masks.
        """
        if fault and not any(fault[0] in stream for stream in self.streams):
            fault = None
        realigned = [file_digest(maps["realign"]), file_digest(Path(realignment.__file__))] if maps else []
        path = self.folder / f"{split}-{digest([self.weights, self.data(split), *(fault or ()), *realigned])}.json"
        if not path.is_file():
            run_test(config_for_test(self.cfg, str(self.checkpoint), split, fault, maps), self.folder, path)
        return path

    def _initial_weights(self) -> list[str]:
        if self.start:
            return [digest([self.start.recipe, self.start.seed - self.seed])]
        if load_from := self.cfg.get("load_from"):
            locations = load_from.split(",") if "members" in self.cfg.model else [load_from]
        else:
            models = [self.cfg.model, *self.cfg.model.get("members", {}).values()]
            inits = [model.get("backbone", {}).get("init_cfg") for model in models]
            locations = [init["checkpoint"] for init in inits if isinstance(init, dict) and "checkpoint" in init]
        return [file_digest(fetch(location))[:16] for location in locations]
