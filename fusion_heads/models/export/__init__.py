"""A trained detector as one ONNX file, from raw modalities to boxes."""

import copy
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config

from fusion_heads.config_files import dataset_of
from fusion_heads.data.registration import Extent, camera
from fusion_heads.errors import InputError
from fusion_heads.files import check_ours, replacing
from fusion_heads.models.configs import read_config
from fusion_heads.models.detectors.instances import to_detections
from fusion_heads.models.detectors.late_fusion import LateFusion
from fusion_heads.models.detectors.posterior_head import PosteriorBBoxHead
from fusion_heads.models.export.check import Images, check_agreement, generated_frame, run_graph
from fusion_heads.models.export.graph import MARKER, Interface, set_threshold, trace
from fusion_heads.models.export.heads import check_exportable, last_stage_cfg
from fusion_heads.models.export.preprocessing import geometric_steps
from fusion_heads.models.predictor import Predictor
from fusion_heads.structures.detections import Detections

# The graph is traced at the first size, and checked at the others: a lying frame, and a standing one.
_FRAME_SIZES = [(256, 256), (701, 397), (333, 450)]


def export(
    config: str | Path | Config, checkpoint: str | Path, out: str | Path, posteriors: bool = False
) -> dict[Path, tuple[int, int]]:
    """Write `out` or, for late fusion, a file beside it for each member, such as `model.rgb.onnx`.

    No file appears until all have passed their check. Returns, for each file, how many of the model's detections it
    repeated in that check, and how many there were. `posteriors` adds the outputs `posteriors` and `variances`.
    """
    cfg = config if isinstance(config, Config) else read_config(config)
    predictor = Predictor(_as_exported(cfg), checkpoint, "cpu")
    out = Path(out)
    detectors = {out: predictor.model}
    if isinstance(predictor.model, LateFusion):
        members = predictor.model.members.items()
        detectors = {out.with_name(f"{out.stem}.{name}{out.suffix}"): member for name, member in members}
    for path, detector in detectors.items():
        check_exportable(detector)
        check_ours(path, MARKER)

    checked = {}
    with ExitStack() as unfinished:
        for path, detector in detectors.items():
            content, checked[path] = _checked_graph(predictor, detector, posteriors)
            unfinished.enter_context(replacing(path)).write_bytes(content)
    return checked


def _as_exported(cfg: Config) -> Config:
    """The config of what is exported: stock layers and no late rule.

    The fast layers choose their algorithms by the size of their input, which a graph cannot do.
    """
    cfg = copy.deepcopy(cfg)
    if "members" in cfg.model:
        cfg.model.update(rule="nms", options=None, calibration=None)
        for step in dataset_of(cfg, "test")["pipeline"]:
            step.pop("with_masks", None)
    for settings in (cfg.model, *cfg.model.get("members", {}).values()):
        settings.update(layers="stock", precision="fp32")
    return cfg


def _checked_graph(predictor: Predictor, detector: Any, posteriors: bool) -> tuple[bytes, tuple[int, int]]:
    steps = geometric_steps(predictor.pipeline.transforms)
    fixed_sizes = _fixed_sizes(predictor)
    used = {name for stream in detector.backbone.structure for name in stream.modalities}
    formats = {name: own for name, own in predictor.formats.items() if name in used}
    interface = Interface(formats, fixed_sizes, _outputs(detector, posteriors))
    if clashing := used & interface.outputs.keys():
        raise InputError(f"The modality {clashing.pop()!r} has the name of one of the graph's outputs. Rename it.")

    sizes = [dict.fromkeys(predictor.formats, size) | fixed_sizes for size in _FRAME_SIZES]
    sensors = detector.data_preprocessor.sensors
    example, *frames = (generated_frame(predictor.formats, sensors, own) for own in sizes)
    if fixed_sizes:
        frames = frames[:1]
    model = trace(detector, steps, interface, example)

    # Generated frames hold no objects, so the threshold is lifted to have detections to compare.
    score_threshold = last_stage_cfg(detector).get("score_thr", 0)
    last_stage_cfg(detector)["score_thr"] = 0
    expected = [_detect(predictor, detector, frame) for frame in frames]
    total = sum(map(len, expected))
    if not total:
        raise InputError("This model gives no box at any score, so an export cannot be checked. Train it first.")
    set_threshold(model, 0)
    agreeing = sum(map(check_agreement, run_graph(model, frames), expected))
    set_threshold(model, score_threshold)
    return model.SerializeToString(), (agreeing, total)


def _fixed_sizes(predictor: Predictor) -> dict[str, Extent]:
    """A matrix holds for one size of each sensor, and a model that has only seen tiles takes a tile."""
    registrations = {name: own["registration"] for name, own in predictor.formats.items() if "registration" in own}
    tiling = predictor.tiling
    if tiling is not None and (tiling.overlap is None or registrations):
        raise InputError(
            "This model was trained on scenes that were resized or registered before they became frames, which "
            "cannot be exported. Run it with fusion-heads predict."
        )
    if tiling is not None:
        return dict.fromkeys(predictor.formats, (tiling.size, tiling.size))
    if not registrations:
        return {}
    width, height = next(iter(registrations.values()))["frame"]
    sensors = {name: camera(registration)[0] for name, registration in registrations.items()}
    return dict.fromkeys(predictor.formats, (width, height)) | sensors


def _outputs(detector: Any, posteriors: bool) -> dict[str, list[int | str]]:
    outputs: dict[str, list[int | str]] = {"boxes": ["count", 4], "scores": ["count"], "labels": ["count"]}
    if not posteriors:
        return outputs
    if not any(isinstance(module, PosteriorBBoxHead) for module in detector.modules()):
        raise InputError("This model has no PosteriorBBoxHead, so it has no posteriors to export.")
    return outputs | {"posteriors": ["count", 1 + len(detector.classes)], "variances": ["count", 4]}


@torch.no_grad()
def _detect(predictor: Predictor, detector: Any, frame: Images) -> Detections:
    [batch] = predictor.load(dict(frame)).batches
    return to_detections(detector.test_step(batch)[0].pred_instances, 0)
