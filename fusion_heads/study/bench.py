"""Running a study: train, predict, fuse and score whatever has no current record."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from fusion_heads.errors import InputError
from fusion_heads.study.definition import Row, Study
from fusion_heads.study.latency import Latencies
from fusion_heads.study.outputs import Outputs
from fusion_heads.study.progress import Progress
from fusion_heads.study.recorder import Recorder
from fusion_heads.study.records import file_name, study_failures, study_records
from fusion_heads.study.running import Fault
from fusion_heads.study.runs import Run
from fusion_heads.study.workers import Workers, attempt

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def bench(
    study: Study,
    records: Path,
    work_dir: Path,
    seeds: Sequence[int] | None = None,
    test: bool = False,
    jobs: int | None = None,
    latency: bool = False,
) -> list[Outputs]:
    """Bring every row's record up to date for `seeds`, and for each seed that the study has recorded before."""
    own_records, folder = records / file_name(study.name), work_dir / file_name(study.name)
    recorded = {record["seed"] for record in (study_records(own_records) | study_failures(own_records)).values()}
    chosen = sorted(recorded | set(seeds or recorded or [0]))
    if not 0 <= chosen[0] <= chosen[-1] < 2**32:
        raise InputError("--seeds must be from 0 to 2^32 - 1.")
    with _alone(folder), Workers(jobs) as workers:
        for abandoned in own_records.glob(".*.partial"):  # by a bench that was killed while it wrote
            abandoned.unlink()
        fingerprints: dict[Path, str] = {}
        recorders = []
        for seed in chosen:
            rows = [row for row in study.rows if seed == chosen[0] or not row.single_seed]
            outputs = Outputs(study, rows, seed, folder, fingerprints)
            recorders.append(Recorder(study, seed, ("val", "test") if test else ("val",), outputs, records, folder))
        schedule = _Schedule(recorders, workers)
        schedule.run()
        if latency:
            _time(recorders[0], schedule)
    if schedule.failed:
        names = "; ".join(f"{name}, seed {recorder.seed}" for recorder, name in schedule.failed)
        raise InputError(f"These rows failed: {names}. The others are recorded. Run bench again once that is mended.")
    return [recorder.outputs for recorder in recorders]


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder}: another bench is running here. Wait for it to finish.") from None
    with lock:
        yield


class _Schedule:
    """Hands the runs to the workers, and records each as soon as it is done. A failure stops only what needs it."""

    def __init__(self, recorders: list[Recorder], workers: Workers) -> None:
        self.recorders, self.workers, self.progress = recorders, workers, Progress()
        self.failed: list[tuple[Recorder, str]] = []
        self._done: set[Run] = set()
        self._recorded: set[tuple[Recorder, str]] = set()

    def run(self) -> None:
        # Training a lost checkpoint again outdates every row made from the old one, which can call for more.
        while (waiting := self._waiting()) or self.workers.running:
            busy = {run.identity for _, run in self.workers.running}
            ready = [(r, run) for r, run in waiting if run.identity not in busy and not run.lacks_start]
            if ready and len(self.workers.running) < self.workers.jobs:
                self.progress.left = sum(r.work for _, r in waiting if not r.checkpoint.is_file()) / self.workers.jobs
                self._start(*ready[0])
            else:
                (recorder, run), error = self.workers.finished()
                self._done.add(run)
                self._record(recorder, run.row, error)
                for row in self._unrecorded(recorder):
                    if self._done.issuperset(recorder.outputs.runs_of(row)):
                        self._record(recorder, row)
        for recorder in self.recorders:
            for row in self._unrecorded(recorder):
                self._record(recorder, row)

    def _unrecorded(self, recorder: Recorder) -> list[Row]:
        return [row for row in recorder.outputs.rows.values() if (recorder, row.name) not in self._recorded]

    def _cause(self, recorder: Recorder, row: Row) -> InputError | None:
        """Why the row cannot be scored, if a run that it needs has failed."""
        needed = (own for run in recorder.outputs.runs_of(row) for own in run.lineage())
        lost = next((run for run in needed if (recorder, run.row.name) in self.failed), None)
        return InputError(f"It needs the row {lost.row.name}, which failed.") if lost else None

    def _waiting(self) -> list[tuple[Recorder, Run]]:
        """The runs that are not done or under way, and that some row needs, those of the first seed first."""
        waiting = []
        for recorder in self.recorders:
            outputs = recorder.outputs
            rows = [r for r in self._unrecorded(recorder) if recorder.unscored(r) and not self._cause(recorder, r)]
            needed = {own for row in rows for run in outputs.runs_of(row) for own in run.lineage()} - self._done
            waiting += [(recorder, run) for run in outputs.runs.values() if run in needed]
        return [job for job in waiting if job not in self.workers.running]

    def _start(self, recorder: Recorder, run: Run) -> None:
        predictions: list[tuple[str, Fault | None]] = [(split, None) for split in recorder.splits]
        predictions += [("val", fault) for fault in recorder.outputs.faults(run.row)]
        self.workers.start((recorder, run), partial(_produce, run, predictions, self.progress))

    def _record(self, recorder: Recorder, row: Row, error: Exception | None = None) -> None:
        self._recorded.add((recorder, row.name))
        error = error or (self._cause(recorder, row) if recorder.unscored(row) else None)
        error = error or attempt(lambda: self.progress.say(recorder.update(row)))
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise InputError(
                f"{error.filename or recorder.folder}: {error.strerror}. Make room, and run the same command to go on."
            )
        if error:
            self.failed.append((recorder, row.name))
            self.progress.say(f"{row.name}, seed {recorder.seed}: FAILED. {error}")
            recorder.fail(row, str(error))


def _produce(run: Run, predictions: list[tuple[str, Fault | None]], progress: Progress) -> None:
    if (twin := run.twin) is None:
        progress.say(f"{run.row.name}, seed {run.seed}: training in {run.folder}")
        run.train(progress)
    elif not run.checkpoint.is_file():
        progress.say(f"{run.row.name}, seed {run.seed}: copying the same run from {twin}")
        run.copy_from(twin)
    for split, fault in predictions:
        run.predict(split, fault)


def _time(recorder: Recorder, schedule: _Schedule) -> None:
    latencies = Latencies(recorder.outputs)
    for row in recorder.outputs.rows.values():
        lost = not all(run.checkpoint.is_file() for run in recorder.outputs.runs_of(row))
        if lost or (recorder, row.name) in schedule.failed:
            schedule.progress.say(f"{row.name}: not timed, as it has no checkpoint or failed")
            continue
        recorder.add(row, "latency", latency := latencies.of(row))
        schedule.progress.say(f"{row.name}: {latency['ms']:.0f} ms a frame")
