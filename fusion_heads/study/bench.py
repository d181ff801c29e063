"""Running a study: train, predict, fuse and score whatever has no current record."""

import inspect
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fusion_heads.data.detections import Detections
from fusion_heads.data.labels import Labels, read_labels
from fusion_heads.data.results import read_detections, save_detections
from fusion_heads.errors import InputError
from fusion_heads.files import digest, read_text
from fusion_heads.late.fitting import calibrate, cross_validated
from fusion_heads.late.registry import find_rule, fuse
from fusion_heads.study.definition import LateRow, Study, TrainedRow
from fusion_heads.study.progress import Progress
from fusion_heads.study.records import (
    Record,
    file_name,
    headline,
    read_record,
    record_path,
    study_records,
    write_record,
)
from fusion_heads.study.running import Fault
from fusion_heads.study.runs import Run
from fusion_heads.study.sweep import faults_of

_SWEEP = "sweep"


def bench(
    study: Study, records: Path, work_dir: Path, seeds: Sequence[int] | None = None, test: bool = False
) -> list["SeedBench"]:
    """Bring every row's record up to date for `seeds`, and for each seed that the study has recorded before."""
    recorded = {record["seed"] for record in study_records(records / file_name(study.name)).values()}
    chosen = sorted(recorded | set(seeds or recorded or [0]))
    if not 0 <= chosen[0] <= chosen[-1] < 2**32:
        raise InputError("--seeds must be from 0 to 2^32 - 1.")
    folder = work_dir / file_name(study.name)
    with _alone(folder):
        progress = Progress()
        fingerprints: dict[Path, str] = {}
        splits = ("val", "test") if test else ("val",)
        benches = [SeedBench(study, seed, splits, records, folder, fingerprints) for seed in chosen]
        progress.left = sum(run.work for one in benches for run in one.to_train())
        for one in benches:
            one.run(progress)
    return benches


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder}: another bench is running here. Wait for it to finish.") from None
    with lock:
        yield


def _truth_shown(run: Run, split: str) -> Labels:
    """The labels of the frames that the run's detector was given."""
    return read_labels(run.manifest(split).labels_path).shown(read_detections(run.predict(split)).seen)


class SeedBench:
    """Every row of a study, for one seed.

    A record's `recipe` names all that its result depends on apart from the seed and the scored split, `weights`
    the checkpoints behind it, and each of its `scores` the data scored. A score is reused only if all still match.
    """

    def __init__(
        self, study: Study, seed: int, splits: Sequence[str], records: Path, folder: Path, fingerprints: dict[Path, str]
    ) -> None:
        self.study, self.seed, self.splits, self.records, self.folder = study, seed, splits, records, folder
        self._updated: set[str] = set()
        self.runs = {
            row.name: Run(row, seed, folder / file_name(row.name), study.data_root, fingerprints)
            for row in study.rows
            if isinstance(row, TrainedRow)
        }
        for row in study.rows:
            if len({run.data(split) for run in self._runs_of(row) for split in splits}) > len(splits):
                raise InputError(f"Row {row.name!r}: its sources use different data, so they cannot be fused.")

    def to_train(self) -> list[Run]:
        """The runs with no checkpoint that some row still needs."""
        needed = {run for row in self.study.rows if self._unscored(row) for run in self._runs_of(row)}
        return [run for run in self.runs.values() if run in needed and not run.checkpoint.is_file()]

    def run(self, progress: Progress) -> None:
        # Training a lost checkpoint again outdates every row made from the old one, which can call for more.
        while waiting := self.to_train():
            run = waiting[0]
            progress.say(f"{run.row.name}, seed {self.seed}: training in {run.folder}")
            run.train(progress)
            self._update(run.row, progress)
        for row in self.study.rows:
            if row.name not in self._updated:
                self._update(row, progress)

    def detections(self, row: TrainedRow | LateRow, split: str, fault: Fault | None = None) -> Detections:
        runs = self._runs_of(row)
        sources = [read_detections(run.predict(split, fault)) for run in runs]
        if isinstance(row, TrainedRow):
            return sources[0]
        if not row.calibrate:
            return fuse(sources, row.rule, **row.options)
        truth, metric = read_labels(runs[0].manifest("val").labels_path), runs[0].metric("val")
        validation = {f"{i}: {run.row.name}": read_detections(run.predict("val")) for i, run in enumerate(runs, 1)}
        if split == "val":
            return cross_validated(truth, validation, metric, row.rule, row.options)
        return calibrate(truth, validation, metric, [row.rule], row.options).calibration.fuse(sources)

    def _update(self, row: TrainedRow | LateRow, progress: Progress) -> None:
        self._updated.add(row.name)
        record = self._current(row) or self._new(row)
        labels: Record = {"study": self._study_header(), "row": row.name, "position": self.study.rows.index(row)}
        record = labels | record | labels
        unscored = self._unscored(row)
        for split in unscored:
            if split == _SWEEP:
                record[_SWEEP] = self._sweep(row)
            else:
                record["scores"][split] = self._score(row, split)
        write_record(self._path(row), record)
        scores = ", ".join(f"{split} {headline(record['scores'][split])}" for split in self.splits)
        progress.say(f"{row.name}, seed {self.seed}: {scores}{'' if unscored else ' (recorded earlier)'}")

    def _score(self, row: TrainedRow | LateRow, split: str) -> dict[str, Any]:
        run = self._runs_of(row)[0]
        start = time.monotonic()
        detections = self.detections(row, split)
        seconds = time.monotonic() - start
        save_detections(self.folder / file_name(row.name) / f"{split}.seed{self.seed}.json", detections)
        truth, metric = _truth_shown(run, split), run.metric(split)
        values = {key: round(value, 3) for key, value in metric.score(truth, detections).items()}
        about = {"data": run.data(split), "images": len(truth.images), "seconds": round(seconds, 2)}
        return about | {"metric": metric.name, "values": values}

    def _sweep(self, row: TrainedRow | LateRow) -> dict[str, Any]:
        """The validation headline with each sensor spoiled in each way."""
        runs = self._runs_of(row)
        truth, metric = _truth_shown(runs[0], "val"), runs[0].metric("val")
        faults = faults_of([stream for run in runs for stream in run.streams], runs[0].cfg.model.sensors)
        values = {" ".join(f): metric.headline(metric.match(truth, self.detections(row, "val", f))) for f in faults}
        return {"data": runs[0].data("val"), "values": {key: round(value, 3) for key, value in values.items()}}

    def _new(self, row: TrainedRow | LateRow) -> Record:
        runs = self._runs_of(row)
        record: Record = {"seed": self.seed, "recipe": self._recipe(row), "weights": [run.weights for run in runs]}
        trainings = [run.training() for run in runs]
        record |= trainings[0] | {key: round(sum(one[key] for one in trainings)) for key in ("seconds", "parameters")}
        if isinstance(row, LateRow):
            record |= {"rule": row.rule, "options": find_rule(row.rule).options(row.options), "sources": row.sources}
            record["calibrated"] = row.calibrate
        else:
            record |= {"config": row.config, "cfg_options": row.cfg_options, "streams": runs[0].streams}
        if options := runs[0].manifest("train").coco["info"].get("options"):
            record["data_options"] = options
        return record | {"scores": {}}

    def _current(self, row: TrainedRow | LateRow) -> Record | None:
        """The row's record less any outdated score, or None if all of it is outdated."""
        path, runs = self._path(row), self._runs_of(row)
        record = read_record(path) if path.is_file() else None
        if record is None or record["recipe"] != self._recipe(row):
            return None
        if record["weights"] != [self._weights(run) for run in runs]:
            return None
        for split in self.splits:
            if record["scores"].get(split, {}).get("data") != runs[0].data(split):
                record["scores"].pop(split, None)
        if not row.sweep or record.get(_SWEEP, {}).get("data") != runs[0].data("val"):
            record.pop(_SWEEP, None)
        return record

    def _weights(self, run: Run) -> str | None:
        """A run's checkpoint as it is on disk or, once that has been deleted, as its own record remembers it."""
        if run.checkpoint.is_file():
            return run.weights
        path = self._path(run.row)
        return read_record(path)["weights"][0] if path.is_file() else None

    def _unscored(self, row: TrainedRow | LateRow) -> list[str]:
        record = self._current(row)
        splits = [split for split in self.splits if record is None or split not in record["scores"]]
        return splits + [_SWEEP] * (row.sweep and (record is None or _SWEEP not in record))

    def _recipe(self, row: TrainedRow | LateRow) -> dict[str, Any]:
        if isinstance(row, TrainedRow):
            return self.runs[row.name].recipe
        runs = self._runs_of(row)
        # A rule's whole file counts, because its function may call others there.
        code = read_text(Path(inspect.getfile(find_rule(row.rule).function)))
        fitted_on = runs[0].data("val") if row.calibrate else None
        return {"rule": digest([row.rule, code, row.options, fitted_on]), "sources": [run.recipe for run in runs]}

    def _runs_of(self, row: TrainedRow | LateRow) -> list[Run]:
        return [self.runs[name] for name in (row.sources if isinstance(row, LateRow) else [row.name])]

    def _path(self, row: TrainedRow | LateRow) -> Path:
        return record_path(self.records, self.study.name, row.name, self.seed)

    def _study_header(self) -> dict[str, Any]:
        study = self.study
        return {"name": study.name, "title": study.title, "about": study.about, "generated": study.generated}
