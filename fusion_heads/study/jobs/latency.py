"""How long each row takes from a frame's files to its boxes, one frame at a time."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from mmengine.dataset import pseudo_collate

from fusion_heads.study.jobs.runners import config_for_test, environment, quiet_runner
from fusion_heads.study.records.schema import Latency
from fusion_heads.study.rows import Row
from fusion_heads.study.run import Prediction

FRAMES, WARM_UP = 20, 3


class LatencyTimer:
    """Medians over validation frames that are spread evenly. A row of several steps takes the sum of theirs."""

    def __init__(self) -> None:
        self._timed: dict[Row, Latency] = {}

    def of_row(self, row: Row) -> Latency:
        if row not in self._timed:
            latency = row.latency(self)
            self._timed[row] = latency.model_copy(update={"ms": round(latency.ms, 1)})
        return self._timed[row]

    def of_prediction(self, prediction: Prediction) -> Latency:
        run = prediction.run
        cfg = config_for_test(run.cfg, str(run.folder.checkpoint), prediction.split, maps=prediction.maps())
        with quiet_runner(cfg, run.folder.path) as runner:
            runner.load_or_resume()
            model, dataset = runner.model.eval(), runner.test_dataloader.dataset

            @torch.no_grad()
            def detect(index: int) -> None:
                [result] = model.test_step(pseudo_collate([dataset[index]]))
                result.pred_instances.scores.cpu()  # waits for a GPU

            machine = environment(runner)
            ms = self.median_ms(detect, len(dataset))
        return Latency(ms=ms, device=machine["device"], precision=machine["precision"])

    def median_ms(self, step: Callable[[int], object], frames: int) -> float:
        times = []
        for index in [0] * WARM_UP + np.linspace(0, frames - 1, FRAMES).astype(int).tolist():
            start = time.perf_counter()
            step(index)
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times[WARM_UP:])
