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
from mmengine.logging import MessageHub
from mmengine.registry import DefaultScope
from mmengine.runner import set_random_seed

from fusion_heads.config_files import dataset_of, streams_of
from fusion_heads.models.channels import split_modalities
from fusion_heads.models.detectors.fusion_detector import preprocessor_config, used_modalities
from fusion_heads.models.detectors.instances import to_detections
from fusion_heads.visualization.panels import (
    Mark,
    check_replaceable,
    detection_marks,
    draw_panels,
    overlay,
    write_picture,
)

_WARM_UP = 4  # frames that a cached mosaic lets by before it has enough to mix


def browse(cfg: Config, out: Path, split: str, count: int) -> list[Path]:
    """Draw frames from across a split, after augmentation, padding and dropout, with normalisation undone."""
    dataset_cfg = cfg[f"{split}_dataloader"].dataset
    with DefaultScope.overwrite_default_scope("mmdet"):
        dataset = DATASETS.build(dataset_cfg)
        used = used_modalities(streams_of(cfg.model), cfg.model.sensors)
        preprocessor = MODELS.build(preprocessor_config(cfg.model.data_preprocessor, cfg.model.sensors, used))
    training = split == "train"
    # Training takes the labels as they come, so its pictures show them so, even where a pipeline misplaces them.
    scales_labels = not training and _loads_labels_last(dataset_of(cfg, split)["pipeline"])

    indices = np.linspace(0, len(dataset) - 1, min(count, len(dataset))).round().astype(int).tolist()
    paths = [out / _picture_name(dataset.get_data_info(index)) for index in indices]
    for path in paths:
        check_replaceable(path)
    MessageHub.get_current_instance().update_info("iter", 0)  # batch_augments ask for it
    set_random_seed(cfg.randomness.seed)
    for index in np.random.default_rng(0).integers(len(dataset), size=_WARM_UP if training else 0):
        dataset[int(index)]
    for index, path in zip(indices, paths, strict=True):
        batch = preprocessor(pseudo_collate([dataset[index]]), training)
        sample = batch["data_samples"][0]
        marks = _label_marks(sample, dataset.metainfo["classes"])
        if scales_labels:
            marks = _on_resized_frame(marks, sample)
        images = preprocessor.restored(batch["inputs"][0])
        if len(images) > 1:
            images[" + ".join(images)] = overlay(list(images.values()))
        write_picture(path, draw_panels(images, marks))
    return paths


@HOOKS.register_module()
class PanelVisualizationHook(DetVisualizationHook):
    """Takes `DetVisualizationHook`'s arguments. That hook reads one 8-bit colour file again; this draws the batch."""

    def after_val_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: Sequence[DetDataSample]) -> None:
        step = runner.iter + batch_idx
        if self.draw and step % self.interval == 0:
            self._emit("val_img", self._picture(runner, data_batch["inputs"][0], outputs[0]), step)

    def after_test_iter(self, runner: Any, batch_idx: int, data_batch: Any, outputs: Sequence[DetDataSample]) -> None:
        if not self.draw:
            return
        for inputs, sample in zip(data_batch["inputs"], outputs, strict=True):
            picture = self._picture(runner, inputs, sample)
            if self.test_out_dir is not None:
                folder = Path(runner.work_dir, runner.timestamp, self.test_out_dir)
                write_picture(folder / _picture_name(sample.metainfo), picture)
            if self.show or self.test_out_dir is None:
                self._emit("test_img", picture, sample.frame_number)

    def _picture(self, runner: Any, inputs: torch.Tensor, sample: DetDataSample) -> np.ndarray:
        predictions = to_detections(sample.pred_instances, 0)
        marks = detection_marks(predictions, runner.detector.classes, self.score_thr)
        modalities = split_modalities(inputs, sample.channels)
        images = {name: image.permute(1, 2, 0).numpy() for name, image in modalities.items()}
        return draw_panels(images, _on_resized_frame(marks, sample))

    def _emit(self, name: str, picture: np.ndarray, step: int) -> None:
        if self.show:
            self._visualizer.show(picture[..., ::-1], win_name=name, wait_time=self.wait_time)
        else:
            self._visualizer.add_image(name, picture[..., ::-1], step)


def _loads_labels_last(pipeline: Sequence[dict[str, Any]]) -> bool:
    """Whether labels are loaded after the frame is resized. They then stay in its original pixels, to be scored."""
    steps = [step["type"] for step in pipeline]
    return "LoadAnnotations" in steps and "Registered" not in steps[steps.index("LoadAnnotations") :]


def _label_marks(sample: DetDataSample, classes: Sequence[str]) -> list[Mark]:
    if "bboxes" not in sample.gt_instances:  # a test pipeline need not load labels
        return []
    marks = [Mark(box, None, "ignored") for box in get_box_tensor(sample.ignored_instances.bboxes).tolist()]
    boxes = get_box_tensor(sample.gt_instances.bboxes).tolist()
    for box, label in zip(boxes, sample.gt_instances.labels.tolist(), strict=True):
        marks.append(Mark(box, label + 1, classes[label]))
    return marks


def _on_resized_frame(marks: list[Mark], sample: DetDataSample) -> list[Mark]:
    """From the frame's original pixels to those that the model sees."""
    scale = np.tile(sample.scale_factor, 2)
    return [Mark((scale * mark.box).tolist(), mark.category, mark.text) for mark in marks]


def _picture_name(frame: dict[str, Any]) -> str:
    return f"{frame['frame_number']:05d}_{Path(frame['img_path']).stem}.jpg"  # file names repeat from video to video
