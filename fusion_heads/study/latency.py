"""How long each row takes from a frame's files to its boxes, one frame at a time."""

import statistics
import time
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate

from fusion_heads.late.registry import find_rule, fuse
from fusion_heads.study.clock import environment
from fusion_heads.study.definition import LateRow, Row, TrainedRow
from fusion_heads.study.outputs import Outputs
from fusion_heads.study.running import config_for_test, quiet_runner
from fusion_heads.study.runs import Run

FRAMES, WARM_UP = 20, 3


class Latencies:
    """Medians over validation frames that are spread evenly. A row of several steps takes the sum of theirs."""

    def __init__(self, outputs: Outputs) -> None:
        self.outputs = outputs
        self._known: dict[str, dict[str, Any]] = {}

    def of(self, row: Row) -> dict[str, Any]:
        """`ms`, and the `device` and `precision` that they hold for."""
        if row.name not in self._known:
            steps = self._steps(row)
            self._known[row.name] = steps[0] | {"ms": round(sum(step["ms"] for step in steps), 1)}
        return self._known[row.name]

    def _steps(self, row: Row) -> list[dict[str, Any]]:
        outputs = self.outputs
        if isinstance(row, TrainedRow):
            return [_detector(outputs.runs[row.name])]
        if not isinstance(row, LateRow):
            guide = self.of(outputs.rows[row.sources[1]])
            return [guide, _detector(outputs.runs[row.sources[0]], outputs.realigning(row, "val"))]
        return [*(self.of(outputs.rows[name]) for name in row.sources), {"ms": self._rule(row)}]

    def _rule(self, row: LateRow) -> float:
        sources = [self.outputs.detections(self.outputs.rows[name], "val") for name in row.sources]
        keywords = row.options | find_rule(row.rule).keywords(self.outputs.masks(row, "val"))
        images = self.outputs.truth(row, "val").images
        frames = [[source[source.image == image] for source in sources] for image in images]
        return _median_ms(lambda index: fuse(frames[index], row.rule, **keywords), len(frames))


def _detector(run: Run, maps: dict[str, Any] | None = None) -> dict[str, Any]:
    with quiet_runner(config_for_test(run.cfg, str(run.checkpoint), "val", maps=maps), run.folder) as runner:
        runner.load_or_resume()
        model, dataset = runner.model.eval(), runner.test_dataloader.dataset

        @torch.no_grad()
        def detect(index: int) -> None:
            [result] = model.test_step(pseudo_collate([dataset[index]]))
            result.pred_instances.scores.cpu()  # waits for a GPU

        machine = environment(runner)
        return {"ms": _median_ms(detect, len(dataset)), "device": machine["device"], "precision": machine["precision"]}


def _median_ms(step: Any, count: int) -> float:
    times = []
    for index in [0] * WARM_UP + np.linspace(0, count - 1, FRAMES).astype(int).tolist():
        start = time.perf_counter()
        step(index)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[WARM_UP:])
