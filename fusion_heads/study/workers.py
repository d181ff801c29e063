"""Doing a study's heavy work in this process, or side by side in one process for each GPU or share of the cores."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Hashable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

import torch

from fusion_heads.errors import InputError


class Workers:
    """`jobs` is by default the number of GPUs, or 1. Leaving the `with` block stops whatever still runs."""

    def __init__(self, jobs: int | None) -> None:
        count = torch.cuda.device_count()
        self.jobs = max(count, 1) if jobs is None else jobs
        if self.jobs < 1:
            raise InputError("--jobs must be at least 1.")
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = (visible.split(",") if visible else [str(index) for index in range(count)])[:count]
        threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // self.jobs))}
        self._free = [
            threads | {"LOCAL_WORLD_SIZE": str(self.jobs), "CUDA_VISIBLE_DEVICES": gpus[job % count] if gpus else ""}
            for job in range(self.jobs)
        ]
        self._busy: dict[Any, tuple[Hashable, BaseProcess, dict[str, str]]] = {}
        self._done: list[tuple[Hashable, Exception | None]] = []

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *error: object) -> None:
        for _, process, _ in self._busy.values():
            process.kill()
            process.join()

    @property
    def running(self) -> list[Any]:
        """The keys of the tasks that `finished` has yet to give."""
        return [key for key, *_ in (*self._busy.values(), *self._done)]

    def start(self, key: Hashable, task: Callable[[], None]) -> None:
        if self.jobs == 1:
            self._done.append((key, attempt(task)))
            return
        context, environment = multiprocessing.get_context("spawn"), self._free.pop(0)
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=_work, args=(task, theirs))
        before = os.environ.copy()
        os.environ.update(environment)  # torch reads these as it is imported, before any code of ours runs there
        try:
            process.start()
        finally:
            os.environ.clear()
            os.environ.update(before)
        theirs.close()
        self._busy[ours] = (key, process, environment)

    def finished(self) -> tuple[Any, Exception | None]:
        """Wait for a task to end. Gives its key, and what went wrong, if anything did."""
        if self._done:
            return self._done.pop()
        pipe: Any = wait(list(self._busy))[0]
        key, process, environment = self._busy.pop(pipe)
        self._free.append(environment)
        try:
            return key, pipe.recv()
        except EOFError:
            process.join()
            return key, InputError(f"Its process ended with status {process.exitcode}, perhaps for lack of memory.")
        finally:
            process.join()


def attempt(task: Callable[[], Any]) -> Exception | None:
    try:
        task()
    except (InputError, OSError) as error:
        return error
    except Exception as error:
        traceback.print_exc()
        # Not every kind of error can be sent between processes.
        return InputError(f"{type(error).__name__}: {error}")
    return None


def _work(task: Callable[[], None], pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops its workers
    threading.Thread(target=_end_with_parent, daemon=True).start()
    pipe.send(attempt(task))


def _end_with_parent() -> None:
    """A worker that outlived a killed bench would write into the folders of the next one."""
    parent: Any = multiprocessing.parent_process()
    parent.join()
    os._exit(1)
