"""The score that `mim train` and `mim test` log."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from fusion_heads.data.detection_files import save_detections
from fusion_heads.data.detections import Detections, concatenate
from fusion_heads.files import read_json
from fusion_heads.metrics.coco import coco_scores
from fusion_heads.models.instances import to_table


@METRICS.register_module()
class ManifestMetric(BaseMetric):
    """COCO AP against the dataset's manifest, with at most `cap` detections of a class in an image.

    `out` names a file to save the detections in.
    """

    def __init__(self, cap: int = 100, out: str | None = None) -> None:
        # Collecting on the "gpu" needs no folder shared between nodes, and works on gloo too.
        super().__init__(collect_device="gpu", prefix="")
        self.cap, self.out = cap, out

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        # One entry per image, so that MMEngine can drop the images that pad the last batch of each process.
        self.results.extend(to_table(sample["pred_instances"], sample["img_id"]) for sample in data_samples)

    def compute_metrics(self, results: list[Detections]) -> dict[str, float]:
        detections = concatenate(results)
        if self.out:
            save_detections(Path(self.out), detections)
        return coco_scores(read_json(Path(self.dataset_meta["manifest"])), detections, self.cap)
