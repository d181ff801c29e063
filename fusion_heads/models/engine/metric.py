"""The score that `mim train` and `mim test` log."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from fusion_heads.data.io.detections import save_detections
from fusion_heads.data.manifest import UNLABELLED, load_manifest
from fusion_heads.errors import InputError
from fusion_heads.late.tiles import to_scenes
from fusion_heads.metrics import Metric
from fusion_heads.models.detectors.instances import to_table
from fusion_heads.structures.detections import Detections, concatenate
from fusion_heads.structures.ground_truth import read_labels


@METRICS.register_module()
class ManifestMetric(BaseMetric):
    """Any of our metrics, against the dataset's manifest. `out` names a file to save the detections in.

    Detections in tiles or resized scenes are first brought back to their scenes.
    """

    default_prefix = ""

    def __init__(
        self, metric: str = "coco", setting: str = "reasonable", cap: int = 100, out: str | None = None
    ) -> None:
        # Collecting on the "gpu" needs no folder shared between nodes, and works on gloo too.
        super().__init__(collect_device="gpu")
        self.metric, self.out = Metric(metric, setting, cap), out

    @BaseMetric.dataset_meta.setter
    def dataset_meta(self, meta: dict[str, Any]) -> None:
        if Path(meta.get("manifest", "")).stem == UNLABELLED and not self.out:
            raise InputError(f"{meta['manifest']}: has no labels to score. Set test_evaluator.out to save detections.")
        self._dataset_meta = meta

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        # One entry per image, so that MMEngine can drop the images that pad the last batch of each process.
        self.results.extend(to_table(sample["pred_instances"], sample["img_id"]) for sample in data_samples)

    def compute_metrics(self, results: list[Detections]) -> dict[str, float]:
        path = Path(self.dataset_meta["manifest"])
        manifest = load_manifest(path.parent, path.stem)
        detections = to_scenes(manifest, concatenate(results))
        if self.out:
            save_detections(self.out, detections)
        if path.stem == UNLABELLED:
            return {"detections": len(detections)}
        truth = read_labels(manifest.labels_path)
        scores = self.metric.score(truth.shown(detections.seen), detections)
        return {f"MR/{tag}": value for tag, value in scores.items()} if self.metric.lower_is_better else scores
