"""Pictures of what a model is fed: `browse`, and MMDetection's `--show-dir`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.engine.hooks import DetVisualizationHook
from mmdet.registry import DATASETS, HOOKS, MODELS
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import get_box_tensor
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import DefaultScope
from mmengine.runner import set_random_seed

from fusion_heads.models.channels import split_modalities
from fusion_heads.models.configs import streams_of
from fusion_heads.models.detectors.fusion_detector import preprocessor_config, used_modalities
from fusion_heads.models.detectors.instances import to_table
from fusion_heads.visualization.panels import Mark, detection_marks, draw_panels, write_picture


def browse(cfg: Config, out: Path, split: str, count: int) -> list[Path]:
    """Draw frames from across a split, after augmentation, padding and dropout, with normalisation undone."""
    with DefaultScope.overwrite_default_scope("mmdet"):
        dataset = DATASETS.build(cfg[f"{split}_dataloader"].dataset)
        used = used_modalities(streams_of(cfg.model), cfg.model.sensors)
        preprocessor = MODELS.build(preprocessor_config(cfg.model.data_preprocessor, cfg.model.sensors, used))
    set_random_seed(cfg.randomness.seed)
    paths = []
    for index in np.linspace(0, len(dataset) - 1, min(count, len(dataset))).round().astype(int).tolist():
        fed = preprocessor(pseudo_collate([dataset[index]]), split == "train")
        [sample], [inputs] = fed["data_samples"], fed["inputs"]
        counted = zip(get_box_tensor(sample.gt_instances.bboxes), sample.gt_instances.labels.tolist(), strict=True)
        marks = [Mark(box, None, "ignored") for box in get_box_tensor(sample.ignored_instances.bboxes)]
        marks += [Mark(box, label + 1, dataset.metainfo["classes"][label]) for box, label in counted]
        paths.append(out / _picture_name(sample))
        write_picture(paths[-1], draw_panels(preprocessor.restored(inputs), marks))
    return paths


@HOOKS.register_module()
class PanelVisualizationHook(DetVisualizationHook):
    """Takes `DetVisualizationHook`'s arguments. That hook reads one 8-bit colour file again; this draws the batch."""

    def after_val_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: Sequence[DetDataSample]) -> None:
        step = runner.iter + batch_idx
        if self.draw and step % self.interval == 0:
            self._emit("val_img", self._picture(runner, data_batch["inputs"][0], outputs[0]), step)

    def after_test_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: Sequence[DetDataSample]) -> None:
        for inputs, sample in zip(data_batch["inputs"], outputs, strict=True) if self.draw else ():
            picture = self._picture(runner, inputs, sample)
            if self.test_out_dir is not None:
                write_picture(
                    Path(runner.work_dir, runner.timestamp, self.test_out_dir, _picture_name(sample)), picture
                )
            if self.show or self.test_out_dir is None:
                self._emit("test_img", picture, sample.img_id)

    def _picture(self, runner: Any, inputs: torch.Tensor, sample: DetDataSample) -> np.ndarray:
        found = detection_marks(to_table(sample.pred_instances, 0), runner.detector.classes, self.score_thr)
        marks = [mark._replace(box=mark.box * np.tile(sample.scale_factor, 2)) for mark in found]
        images = split_modalities(inputs, sample.channels)
        return draw_panels({name: image.permute(1, 2, 0).numpy() for name, image in images.items()}, marks)

    def _emit(self, name: str, picture: np.ndarray, step: int) -> None:
        if self.show:
            self._visualizer.show(picture[..., ::-1], win_name=name, wait_time=self.wait_time)
        else:
            self._visualizer.add_image(name, picture[..., ::-1], step)


def _picture_name(sample: DetDataSample) -> str:
    return f"{sample.img_id:05d}_{Path(sample.img_path).stem}.jpg"  # file names repeat from video to video
