"""Running a study: train, predict, fuse and score whatever has no current record."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fusion_heads.errors import InputError
from fusion_heads.study.inputs import RunInputs
from fusion_heads.study.jobs.job import say
from fusion_heads.study.jobs.processes import Processes
from fusion_heads.study.jobs.scheduler import Scheduler
from fusion_heads.study.records.captions import write_link
from fusion_heads.study.records.folder import RecordFolder
from fusion_heads.study.records.schema import file_name
from fusion_heads.study.rows import Row
from fusion_heads.study.scoring import Scorer
from fusion_heads.study.spec import Study


def bench(
    study: Study,
    records: Path,
    work_dir: Path,
    seeds: Sequence[int] | None = None,
    test: bool = False,
    jobs: int | None = None,
    latency: bool = False,
) -> dict[str, Row]:
    """Bring every row's record up to date for `seeds`, and for each seed that the study has recorded before.

    Returns the rows of the lowest seed.
    """
    if test and study.spec.folds:
        raise InputError(f"{study.path}: its folds use every frame, so none is left for --test. Leave that out.")
    work_folder = work_dir / file_name(study.name)
    with _only_bench_in(work_folder), Processes(jobs) as processes:
        folder = RecordFolder(records / file_name(study.name))
        all_seeds = sorted(folder.seeds() | set(seeds or [])) or [0]
        if not 0 <= all_seeds[0] <= all_seeds[-1] < 2**32:
            raise InputError("--seeds must be from 0 to 2^32 - 1.")
        rows = _checked_rows(study, all_seeds, work_dir)
        for abandoned in folder.path.glob(".*.partial"):  # by a bench that was killed while it wrote
            abandoned.unlink()
        write_link(folder.path, study.path, study.data_root, None if folder.is_published else study.captions())
        scorer = Scorer(study.name, folder, work_folder, ("val", "test") if test else ("val",))
        for row in rows:
            scorer.recall(row)
        scheduler = Scheduler(rows, scorer, processes)
        scheduler.run()
        first_rows = {row.name: row for row in rows if row.seed == all_seeds[0]}
        if latency:
            _time([row for row in first_rows.values() if row not in scheduler.failed], scorer)
    if scheduler.failed:
        names = "; ".join(f"{row.name}, seed {row.seed}" for row in scheduler.failed)
        raise InputError(f"These rows failed: {names}. The others are recorded. Run bench again once that is mended.")
    return first_rows


def _checked_rows(study: Study, seeds: list[int], work_dir: Path) -> list[Row]:
    """The rows of every seed. A mistake in any of them is found here, before anything trains."""
    inputs = RunInputs()
    rows = []
    for seed in seeds:
        of_seed = study.rows(seed, work_dir, inputs).values()
        rows += [row for row in of_seed if seed == seeds[0] or not study.is_single_seed(row.name)]
    for row in rows:
        try:
            row.check()
        except InputError as error:
            raise study.error(row.name, error) from None
    return rows


@contextmanager
def _only_bench_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"{folder}: another bench is running here. Wait for it to finish.") from None
    with lock:
        yield


def _time(rows: list[Row], scorer: Scorer) -> None:
    from fusion_heads.study.jobs.latency import LatencyTimer  # imports torch

    timer = LatencyTimer()
    for row in rows:
        has_checkpoints = all(run.folder.is_trained() for run in row.runs())
        if not has_checkpoints or not all(prediction.is_saved() for prediction in row.predictions("val")):
            say(f"{row.name}: not timed, as its checkpoint or its detections have been deleted")
            continue
        latency = timer.of_row(row)
        scorer.add_latency(row, latency)
        say(f"{row.name}: {latency.ms:.0f} ms a frame")
