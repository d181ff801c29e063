"""Running each job in a process of its own, with one GPU or a share of the cores."""

import os
import subprocess
import sys
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any

from fusion_heads.errors import InputError
from fusion_heads.study.jobs.job import Job

# The job's process finds modules where this one does, such as those of a config's `custom_imports`.
_START = "import sys; sys.path[:] = sys.argv[2:]; from fusion_heads.study.jobs.job import serve; serve(sys.argv[1])"


@dataclass(frozen=True)
class _Started:
    job: Job
    process: subprocess.Popen[bytes]
    environment: dict[str, str]


class Processes:
    """At most `count` at a time: by default one for each GPU, or 1. Leaving the `with` block stops them all."""

    def __init__(self, count: int | None) -> None:
        if count is not None and count < 1:
            raise InputError("--jobs must be at least 1.")
        self._count = count
        self._free: list[dict[str, str]] | None = None  # the environments, made once there is work
        self._started: dict[Any, _Started] = {}

    def __enter__(self) -> "Processes":
        return self

    def __exit__(self, *error: object) -> None:
        for started in self._started.values():
            started.process.kill()
            started.process.wait()

    @property
    def count(self) -> int:
        return len(self._free_environments()) + len(self._started)

    def start(self, job: Job) -> None:
        environment = self._free_environments().pop(0)
        ours, theirs = Pipe()
        command = [sys.executable, "-c", _START, str(theirs.fileno()), *sys.path]
        with theirs:
            process = subprocess.Popen(command, env=os.environ | environment, pass_fds=[theirs.fileno()])
        self._started[ours] = _Started(job, process, environment)
        ours.send(job)

    def next_finished(self) -> tuple[Job, Exception | None]:
        """Wait for a job to end. Gives the job, and what went wrong, if anything did."""
        pipe: Connection = wait(list(self._started))[0]  # type: ignore[assignment]
        started = self._started[pipe]
        try:
            error = pipe.recv()
        except (EOFError, ConnectionError):
            error = InputError(f"Its process ended with status {started.process.wait()}, perhaps for lack of memory.")
        started.process.wait()
        pipe.close()
        del self._started[pipe]
        self._free_environments().append(started.environment)
        return started.job, error

    def _free_environments(self) -> list[dict[str, str]]:
        if self._free is None:
            self._free = environments(self._count)
        return self._free


def environments(count: int | None) -> list[dict[str, str]]:
    """The variables that give each of `count` processes its own GPU, and its share of the cores."""
    import torch  # slow to import, and a study that is up to date needs none

    gpu_count = torch.cuda.device_count()
    count = count or max(gpu_count, 1)
    if count == 1:
        return [{}]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",")[:gpu_count] if visible else [str(index) for index in range(gpu_count)]
    shared = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // count)), "LOCAL_WORLD_SIZE": str(count)}
    if not gpus:
        return [dict(shared) for _ in range(count)]
    return [shared | {"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} for index in range(count)]
