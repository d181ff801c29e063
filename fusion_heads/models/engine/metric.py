"""The score that `mim train` and `mim test` log."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from fusion_heads.data.io.detections import save_detections
from fusion_heads.data.manifest import UNLABELLED, load_manifest
from fusion_heads.data.tiling import to_scenes
from fusion_heads.errors import InputError
from fusion_heads.files import check_ours
from fusion_heads.metrics import Metric, read_labels
from fusion_heads.models.detectors.instances import to_detections
from fusion_heads.models.engine.caps import Caps
from fusion_heads.structures.detections import Detections, concatenate


@METRICS.register_module()
class ManifestMetric(BaseMetric):
    """Any of our metrics, against the dataset's manifest. `out` names a file to save the detections in.

    Detections in tiles or resized scenes are first brought back to their scenes.
    """

    default_prefix = ""
    model_caps: Caps | None = None  # set by the runner

    def __init__(
        self, metric: str = "coco", setting: str = "reasonable", cap: int = 100, out: str | None = None
    ) -> None:
        # Collecting on the "gpu" needs no folder shared between nodes, and works on gloo too.
        super().__init__(collect_device="gpu")
        self.metric = Metric(metric, setting, cap)
        self.out = out

    @BaseMetric.dataset_meta.setter
    def dataset_meta(self, meta: dict[str, Any]) -> None:
        """The loop sets this before its first frame, so a run that could not save its result stops at once."""
        if self.out:
            check_ours(Path(self.out), "fusion-heads-detections")
        elif Path(meta.get("manifest", "")).stem == UNLABELLED:
            raise InputError(f"{meta['manifest']}: has no labels to score. Set test_evaluator.out to save detections.")
        BaseMetric.dataset_meta.fset(self, meta)

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        # One entry per image, so that MMEngine can drop the images that pad the last batch of each process.
        for sample in data_samples:
            cut_score = self.model_caps.cut_score(sample) if self.model_caps else None
            self.results.append((to_detections(sample["pred_instances"], sample["img_id"]), cut_score))

    def compute_metrics(self, results: list[tuple[Detections, float | None]]) -> dict[str, float]:
        by_frame, cut_scores = zip(*results, strict=True)
        path = Path(self.dataset_meta["manifest"])
        manifest = load_manifest(path.parent, path.stem)
        detections = to_scenes(manifest, replace(concatenate(by_frame), names=manifest.names))
        if self.out:
            save_detections(self.out, detections)
        if self.model_caps and (warning := self.model_caps.warning(cut_scores)):
            print_log(warning, "current", logging.WARNING)
        if path.stem == UNLABELLED:
            return {"detections": len(detections)}

        truth = read_labels(manifest.labels_path).shown(detections.seen)
        if warning := self.metric.cap_warning(truth, detections):
            print_log(f"{warning} Raise val_evaluator.cap and test_evaluator.cap.", "current", logging.WARNING)
        scores = self.metric.score(truth, detections)
        if self.metric.lower_is_better:
            return {f"MR/{tag}": value for tag, value in scores.items()}
        return scores
