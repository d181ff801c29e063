"""Keeping the records of one seed of a study up to date."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fusion_heads.data.io.detections import save_detections
from fusion_heads.errors import InputError
from fusion_heads.late.registry import find_rule
from fusion_heads.metrics.summary import summary
from fusion_heads.study.definition import LateRow, Row, Study, TrainedRow
from fusion_heads.study.outputs import Outputs
from fusion_heads.study.records import (
    Record,
    failure_path,
    file_name,
    headline,
    read_record,
    record_path,
    write_record,
)
from fusion_heads.study.runs import Run

_SWEEP = "sweep"


class Recorder:
    """A record's `recipe` names all that its result depends on apart from the seed and the scored split, `weights`
    the checkpoints behind it, and each of its `scores` the data scored. A score is reused only if all still match.
    """

    def __init__(
        self, study: Study, seed: int, splits: Sequence[str], outputs: Outputs, records: Path, folder: Path
    ) -> None:
        self.study, self.seed, self.splits, self.outputs = study, seed, splits, outputs
        self.records, self.folder = records, folder
        for row in outputs.rows.values():
            if len({run.data(split) for run in outputs.runs_of(row) for split in splits}) > len(splits):
                raise InputError(f"Row {row.name!r}: its sources use different data, so they cannot be fused.")

    def unscored(self, row: Row) -> list[str]:
        """The splits, and the sweep, that the row's record lacks."""
        record = self._current(row)
        splits = [split for split in self.splits if record is None or split not in record["scores"]]
        return splits + [_SWEEP] * (bool(row.sweep) and (record is None or _SWEEP not in record))

    def update(self, row: Row) -> str:
        """Score what is missing, write the record, and sum it up in a line."""
        record = self._labelled(row, self._current(row) or self._new(row))
        unscored = self.unscored(row)
        for split in unscored:
            if split == _SWEEP:
                record[_SWEEP] = self._sweep(row)
            else:
                record["scores"][split] = self._score(row, split)
            write_record(self._path(row), record)
        if not unscored:
            write_record(self._path(row), record)
        failure_path(self._path(row)).unlink(missing_ok=True)
        scores = ", ".join(f"{split} {headline(record['scores'][split])}" for split in self.splits)
        return f"{row.name}, seed {self.seed}: {scores}{'' if unscored else ' (recorded earlier)'}"

    def add(self, row: Row, key: str, value: Any) -> None:
        write_record(self._path(row), read_record(self._path(row)) | {key: value})

    def fail(self, row: Row, cause: str) -> None:
        """Note the failure beside the row's record, which stays as it is."""
        write_record(failure_path(self._path(row)), self._labelled(row, {"seed": self.seed, "failed": cause}))

    def _score(self, row: Row, split: str) -> dict[str, Any]:
        run = self.outputs.runs_of(row)[0]
        start = time.monotonic()
        detections = self.outputs.detections(row, split)
        seconds = time.monotonic() - start
        save_detections(self.folder / file_name(row.name) / f"{split}.seed{self.seed}.json", detections)
        truth = self.outputs.truth(row, split)
        about = {"data": run.data(split), "images": len(truth.images), "seconds": round(seconds, 2)}
        return about | summary(run.metric(split), truth, detections)

    def _sweep(self, row: Row) -> dict[str, Any]:
        """The validation headline with each sensor spoiled in each way."""
        run = self.outputs.runs_of(row)[0]
        truth, metric, values = self.outputs.truth(row, "val"), run.metric("val"), {}
        for fault in self.outputs.faults(row):
            matches = metric.match(truth, self.outputs.detections(row, "val", fault))
            values[" ".join(fault)] = round(metric.headline(matches), 3)
        return {"data": run.data("val"), "values": values}

    def _new(self, row: Row) -> Record:
        runs = self.outputs.runs_of(row)
        record: Record = {"seed": self.seed, "recipe": self.outputs.recipe(row), "weights": [r.weights for r in runs]}
        trainings = [run.training() for run in runs]
        record |= trainings[0] | {key: round(sum(one[key] for one in trainings)) for key in ("seconds", "parameters")}
        if isinstance(row, TrainedRow):
            record |= {"config": row.config, "cfg_options": row.cfg_options, "streams": runs[0].streams}
            record |= {key: value for key in ("start", "seed_offset") if (value := getattr(row, key))}
        else:
            record |= {"sources": row.sources, "runs": [run.row.name for run in runs]}
        if isinstance(row, LateRow):
            options = find_rule(row.rule).options(row.options)
            record |= {"rule": row.rule, "options": options, "calibrated": row.calibrate}
            record |= {"maps": row.maps} if row.maps else {}
        if options := runs[0].manifest("train").coco["info"].get("options"):
            record["data_options"] = options
        return record | {"scores": {}}

    def _labelled(self, row: Row, record: Record) -> Record:
        """The record with the study's present wording and order, which change no score."""
        study = {key: getattr(self.study, key) for key in ("name", "title", "about", "generated", "heat_map")}
        labels: Record = {"study": study, "row": row.name, "position": self.study.rows.index(row)}
        labels |= {"control": row.control, "note": row.note}
        return labels | record | labels

    def _current(self, row: Row) -> Record | None:
        """The row's record less any outdated score, or None if all of it is outdated."""
        path, runs = self._path(row), self.outputs.runs_of(row)
        record = read_record(path) if path.is_file() else None
        if record is None or record["recipe"] != self.outputs.recipe(row):
            return None
        if record["weights"] != [self._weights(run) for run in runs]:
            return None
        for split in self.splits:
            score = record["scores"].get(split, {})
            # Intervals need resamples, but a score without them is not worth training for again.
            partial = "resamples" not in score and all(run.checkpoint.is_file() for run in runs)
            if score.get("data") != runs[0].data(split) or partial:
                record["scores"].pop(split, None)
        sweep, faults = record.get(_SWEEP, {}), [" ".join(fault) for fault in self.outputs.faults(row)]
        if sweep.get("data") != runs[0].data("val") or list(sweep["values"]) != faults:
            record.pop(_SWEEP, None)
        return record

    def _weights(self, run: Run) -> str | None:
        """A run's checkpoint as it is on disk or, once that has been deleted, as its own record remembers it."""
        if run.checkpoint.is_file():
            return run.weights
        path = self._path(run.row)
        return read_record(path)["weights"][0] if path.is_file() else None

    def _path(self, row: Row) -> Path:
        return record_path(self.records, self.study.name, row.name, self.seed)
