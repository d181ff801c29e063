"""Bringing a row's record up to date. A score is kept only while its recipe is the row's present one."""

from collections.abc import Sequence
from pathlib import Path

from fusion_heads.data.io.detections import save_detections
from fusion_heads.metrics.summary import summary
from fusion_heads.study.records import version_1
from fusion_heads.study.records.folder import RecordFolder
from fusion_heads.study.records.schema import (
    Cost,
    Failure,
    Latency,
    Record,
    Score,
    Sweep,
    failure_path,
    file_name,
    record_path,
    write_record,
)
from fusion_heads.study.rows import Row
from fusion_heads.study.run import Prediction, Run


class Scorer:
    """Scores `splits` of a study's rows into `folder`, and saves their detections below `work_folder`."""

    def __init__(self, study: str, folder: RecordFolder, work_folder: Path, splits: Sequence[str]) -> None:
        self.study, self.folder, self.work_folder, self.splits = study, folder, work_folder, splits

    def record_of(self, row: str, seed: int) -> Record | None:
        return self.folder.records.get(record_path(self.folder.path, row, seed))

    def recall(self, row: Row) -> None:
        """Find the row's checkpoint, or what its record remembers of it. Rows above it must have been recalled."""
        record = self.record_of(row.name, row.seed)
        if record and record.scores["val"].scoring == version_1.SCORING:
            self._upgrade(row, record)
        elif record and record.training == row.training_recipe():
            for run in row.own_runs:
                run.weights = record.weights[run.name]
        for run in row.own_runs:
            run.find_weights()

    def training_changes(self, row: Row) -> list[str]:
        """How the row's training recipe differs from the one in its record."""
        record, recipe = self.record_of(row.name, row.seed), row.training_recipe()
        if not (record and record.training and recipe) or record.scores["val"].scoring == version_1.SCORING:
            return []
        return recipe.changes_since(record.training)

    def all_predictions(self, row: Row) -> list[Prediction]:
        """Every prediction behind a whole record of the row."""
        return self._predictions(row, self.splits, with_sweep=True)

    def missing_predictions(self, row: Row) -> list[Prediction]:
        """Those that are not saved. None is worth training for again if the record has its score."""
        scores, sweep = self._current(row)
        has_checkpoints = all(run.folder.is_trained() for run in row.runs())
        splits = [split for split in self.splits if has_checkpoints or split not in scores]
        return [one for one in self._predictions(row, splits, with_sweep=sweep is None) if not one.is_saved()]

    def update(self, row: Row) -> str:
        """Score what is missing, and again what is at hand. Returns a line that sums the record up."""
        scores, sweep = self._current(row)
        earlier = self.record_of(row.name, row.seed)
        latency = None
        if earlier and earlier.scores["val"].detections == row.detections_recipe("val"):
            latency = earlier.latency
        for split in self.splits:
            if split in scores and not all(prediction.is_saved() for prediction in row.predictions(split)):
                continue
            score = self._score(row, split)
            if split in scores and score.values != scores[split].values and split == "val":
                # The code changed in a way that no recipe shows, so the other figures are of the old code.
                scores, sweep = {}, None
            scores[split] = score
        self._write(row, scores, sweep, latency)
        if row.faults() and sweep is None:
            self._write(row, scores, self._sweep(row), latency)
        failure_path(self._path(row)).unlink(missing_ok=True)
        line = ", ".join(f"{split} {scores[split].headline()}" for split in self.splits if split in scores)
        if earlier and "test" in earlier.scores and "test" not in scores:
            line += "; its test score was out of date and is removed. Score it again with --test"
        return f"{row.name}, seed {row.seed}: {line}"

    def add_latency(self, row: Row, latency: Latency) -> None:
        self._write(row, *self._current(row), latency)

    def fail(self, row: Row, cause: str) -> None:
        """Note the failure beside the row's record, which stays as it is."""
        failure = Failure(study=self.study, row=row.name, seed=row.seed, failed=cause)
        write_record(failure_path(self._path(row)), failure)

    def _upgrade(self, row: Row, record: Record) -> None:
        if not all(version_1.adopt_run(run, record) for run in row.own_runs):
            return
        scores, sweep = version_1.current_scores(row, record)
        if "val" in scores:
            self._write(row, scores, sweep, record.latency)

    def _predictions(self, row: Row, splits: Sequence[str], with_sweep: bool) -> list[Prediction]:
        predictions = [prediction for split in splits for prediction in row.predictions(split)]
        if with_sweep and row.faults():
            predictions += [
                prediction for fault in (None, *row.faults()) for prediction in row.predictions("val", fault)
            ]
        return predictions

    def _current(self, row: Row) -> tuple[dict[str, Score], Sweep | None]:
        """The recorded scores and sweep that are not out of date."""
        record = self.record_of(row.name, row.seed)
        if record is None:
            return {}, None
        scores = {split: score for split, score in record.scores.items() if score.scoring == row.scoring_recipe(split)}
        sweep_is_current = record.sweep and row.faults() and record.sweep.scoring == row.sweep_recipe()
        return scores, record.sweep if sweep_is_current else None

    def _score(self, row: Row, split: str) -> Score:
        detections, truth = row.detections(split), row.truth(split)
        save_detections(self.work_folder / file_name(row.name) / f"{split}.seed{row.seed}.json", detections)
        return Score(
            **summary(row.metric(split), truth, detections),
            images=len(truth.images),
            fitted=row.fitted(split),
            data=row.data(split),
            detections=row.detections_recipe(split),
            scoring=row.scoring_recipe(split),
        )

    def _sweep(self, row: Row) -> Sweep:
        truth, metric = row.truth("val"), row.metric("val")
        values = {}
        for fault in row.faults():
            matches = metric.match(truth, row.detections("val", fault))
            values[" ".join(fault)] = round(metric.headline(matches), 3)
        return Sweep(values=values, scoring=row.sweep_recipe())

    def _write(self, row: Row, scores: dict[str, Score], sweep: Sweep | None, latency: Latency | None) -> None:
        runs = row.runs()
        cost = self._total_cost([run for run in runs if not run.fold], row.seed)  # of one fold
        if not row.has_detector:
            cost = cost.model_copy(update={"seconds": 0, "parameters": 0})
        record = Record(
            study=self.study,
            row=row.name,
            seed=row.seed,
            method=row.spec.describe(),
            definition=row.spec.definition(),
            weights={run.name: str(run.weights) for run in runs},
            cost=cost,
            data_options=runs[0].inputs.manifest(runs[0].dataset("train")).coco["info"].get("options", {}),
            latency=latency,
            scores=dict(sorted(scores.items(), reverse=True)),
            sweep=sweep,
            streams=runs[0].streams if row.own_runs else None,
            training=row.training_recipe(),
        )
        write_record(self._path(row), record)
        self.folder.records[self._path(row)] = record

    def _total_cost(self, runs: list[Run], seed: int) -> Cost:
        """Each run's time includes that of its start, so a start that several share is taken out again."""
        costs = [self._cost(run, seed) for run in runs]
        seconds = 0.0
        counted: set[Run] = set()
        for run, cost in zip(runs, costs, strict=True):
            shared = next((earlier for earlier in run.lineage() if earlier in counted), None)
            seconds += cost.seconds - (self._cost(shared, seed).seconds if shared else 0)
            counted.update(run.lineage())
        parameters = sum(cost.parameters for cost in costs)
        return costs[0].model_copy(update={"seconds": round(seconds), "parameters": parameters})

    def _cost(self, run: Run, seed: int) -> Cost:
        record = self.record_of(run.row, seed)
        return record.cost if record and not run.folder.is_trained() else run.folder.read_cost()

    def _path(self, row: Row) -> Path:
        return record_path(self.folder.path, row.name, row.seed)
