"""A job: training one run, if it is not trained yet, and then predicting with it."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from mmengine.config import Config

from fusion_heads.errors import InputError
from fusion_heads.study.faults import Fault
from fusion_heads.study.run import RunFolder


@dataclass(frozen=True)
class PredictionTask:
    name: str
    split: str
    fault: Fault | None
    maps: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Job:
    label: str  # the row and the seed
    cfg: Config
    folder: RunFolder
    start: RunFolder | None  # of the run that it is fine-tuned from
    predictions: list[PredictionTask]
    runs_left: float  # the study's remaining training, as a multiple of this run's

    def run(self) -> None:
        from fusion_heads.study.jobs import runners  # imports torch

        if not self.folder.is_trained():
            runners.train(self.cfg, self.folder, self.start, self.label, self.runs_left)
        weights = self.folder.weights()
        for task in self.predictions:
            cfg = runners.config_for_test(self.cfg, str(self.folder.checkpoint), task.split, task.fault, task.maps)
            runners.run_test(cfg, self.folder.path, self.folder.prediction(weights, task.name))


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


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


def serve(descriptor: str) -> None:
    """The whole life of a job's process. `descriptor` is its end of a private pipe to `bench`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # bench stops its own processes
    pipe = Connection(int(descriptor))
    job = pipe.recv()
    threading.Thread(target=_end_with_bench, args=(pipe,), daemon=True).start()
    pipe.send(attempt(job.run))


def _end_with_bench(pipe: Connection) -> None:
    """A process that outlived a killed bench would write into the folders of the next one."""
    pipe.poll(None)  # bench sends nothing more, so this returns when its end is closed
    os._exit(1)
