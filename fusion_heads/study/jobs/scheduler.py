"""Handing a study's runs to processes, and recording each row as soon as its detections are there."""

import errno

from fusion_heads.errors import InputError
from fusion_heads.study.jobs.job import Job, PredictionTask, attempt, say
from fusion_heads.study.jobs.processes import Processes
from fusion_heads.study.rows import Row
from fusion_heads.study.run import Prediction, Run
from fusion_heads.study.scoring import Scorer

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_CHANGES_SHOWN = 8


class Scheduler:
    """A failure stops only the rows that need what failed. `rows` are those of every seed, in order."""

    def __init__(self, rows: list[Row], scorer: Scorer, processes: Processes) -> None:
        self.rows, self.scorer, self.processes = rows, scorer, processes
        self.failed: list[Row] = []
        self._unrecorded = set(rows)
        self._running: dict[Job, Run] = {}
        self._errors: dict[Run, Exception] = {}
        self._owners = {run: row for row in rows for run in row.own_runs}

    def run(self) -> None:
        while self._unrecorded:
            waiting = self._record_what_is_ready()
            self._start_jobs(waiting)
            if self._running:
                self._finish_one()

    def _record_what_is_ready(self) -> dict[Run, list[Prediction]]:
        """Returns the runs that the other rows wait for, each with the predictions that are missing."""
        waiting: dict[Run, list[Prediction]] = {}
        for row in [row for row in self.rows if row in self._unrecorded]:
            missing = self.scorer.missing_predictions(row)
            needed = [run for prediction in missing for run in _to_be_trained_first(prediction.run)]
            failed_run = next((run for run in needed if run in self._errors), None)
            if failed_run is None and not missing and not set(row.runs()) & set(self._running.values()):
                self._record(row)
            elif failed_run is None:
                for run in needed:
                    waiting.setdefault(run, [])
                for prediction in missing:
                    waiting[prediction.run].append(prediction)
            elif failed_run in row.own_runs:
                self._fail(row, self._errors[failed_run])
            else:
                self._fail(row, InputError(f"It needs the row {failed_run.row}, which failed."))
        return waiting

    def _start_jobs(self, waiting: dict[Run, list[Prediction]]) -> None:
        for run, predictions in waiting.items():
            if len(self._running) >= self.processes.count:
                return
            same_run_is_busy = any(other.recipe.key == run.recipe.key for other in self._running.values())
            if same_run_is_busy or len(_to_be_trained_first(run)) > 1:
                continue
            if not run.folder.is_trained() and (finished := run.finished_elsewhere()):
                say(f"{self._label(run)}: copying the same run from {finished.path}")
                finished.copy_to(run.folder)
                self._take_new_weights(run)
                return
            if not run.folder.is_trained():
                self._announce_training(run)
                # New weights outdate every score of the old ones.
                predictions = [one for row in self.rows for one in self.scorer.all_predictions(row) if one.run is run]
            self._start(run, predictions, sum(other.work for other in waiting if not other.folder.is_trained()))

    def _start(self, run: Run, predictions: list[Prediction], work_left: float) -> None:
        tasks = {}
        for prediction in predictions:
            guide = prediction.guide
            if guide is None or (guide.is_saved() and guide.run not in self._running.values()):
                tasks[prediction.name] = PredictionTask(
                    prediction.name, prediction.split, prediction.fault, prediction.maps()
                )
        if run.folder.is_trained() and not tasks:
            return
        runs_left = max(1, work_left / run.work / self.processes.count)
        start = run.start.folder if run.start else None
        job = Job(self._label(run), run.cfg, run.folder, start, list(tasks.values()), runs_left)
        self._running[job] = run
        self.processes.start(job)

    def _finish_one(self) -> None:
        job, error = self.processes.next_finished()
        run = self._running.pop(job)
        self._stop_if_disk_is_full(error)
        if error:
            self._errors[run] = error
        self._take_new_weights(run)

    def _take_new_weights(self, run: Run) -> None:
        before = run.weights
        run.find_weights()
        if run.weights != before:
            self._unrecorded.update(row for row in self.rows if run in row.runs() and row not in self.failed)

    def _announce_training(self, run: Run) -> None:
        say(f"{self._label(run)}: training in {run.folder.path}")
        for change in self.scorer.training_changes(self._owners[run])[:_CHANGES_SHOWN]:
            say(f"  changed since its record: {change}")

    def _record(self, row: Row) -> None:
        self._unrecorded.discard(row)
        if error := attempt(lambda: say(self.scorer.update(row))):
            self._fail(row, error)

    def _fail(self, row: Row, error: Exception) -> None:
        self._stop_if_disk_is_full(error)
        self._unrecorded.discard(row)
        self.failed.append(row)
        say(f"{row.name}, seed {row.seed}: FAILED. {error}")
        self.scorer.fail(row, str(error))

    def _stop_if_disk_is_full(self, error: Exception | None) -> None:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            place = error.filename or self.scorer.work_folder
            raise InputError(f"{place}: {error.strerror}. Make room, and run the same command to go on.")

    def _label(self, run: Run) -> str:
        return f"{run.name}, seed {self._owners[run].seed}"


def _to_be_trained_first(run: Run) -> list[Run]:
    """The run, after those that it starts from and that have no checkpoint yet."""
    if run.start is None or run.start.folder.is_trained() or run.finished_elsewhere():
        return [run]
    return [*_to_be_trained_first(run.start), run]
