"""Holding an exported graph, in onnxruntime, to the model that it came from."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.io.images import resized
from fusion_heads.data.registration import Extent
from fusion_heads.errors import InputError
from fusion_heads.structures.detections import Detections

Images = dict[str, np.ndarray]
# Rounding can tip a near tie in NMS, so a few detections may differ.
MIN_AGREEMENT = 0.9
_SCORE_TOLERANCE, _BOX_TOLERANCE = 0.02, 0.01  # parts of the score, and of the box's longer side
_TIE = 1e-6


def generated_frame(formats: dict[str, dict[str, Any]], sensors: dict[str, Any], sizes: dict[str, Extent]) -> Images:
    """Blotches of several scales, with each sensor's mean and spread. Every channel has its own."""
    generator = np.random.default_rng(0)
    images = {}
    for name, pixel_format in formats.items():
        channels, dtype = pixel_format["channels"], np.dtype(pixel_format["dtype"])
        grids = [generator.standard_normal((cells, cells, channels), np.float32) for cells in (6, 24, 96)]
        blotches = sum(resized(grid, sizes[name], cv2.INTER_LINEAR) for grid in grids)
        image = np.mean(sensors[name]["mean"]) + np.mean(sensors[name]["std"]) * blotches
        if dtype.kind != "f":
            image = image.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
        images[name] = image.astype(dtype)
    return images


def run_graph(model: onnx.ModelProto, frames: list[Images]) -> list[Detections]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # errors are raised as well
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        feeds = [{own.name: frame[own.name][None] for own in session.get_inputs()} for frame in frames]
        results = [session.run(None, feed) for feed in feeds]
    except Exception as error:  # onnxruntime's exceptions have no base of their own
        raise InputError(f"This model cannot be exported, because onnxruntime fails on it: {error}") from error
    names = [output.name for output in model.graph.output]
    return [Detections(image=np.zeros(len(own[0]), int), **dict(zip(names, own, strict=True))) for own in results]


def check_agreement(exported: Detections, expected: Detections) -> int:
    """Refuse a graph whose detections are not the model's. Returns how many of the model's it has."""
    same = _same(exported, expected)
    # Which of several equal scores wins is open, so such a detection needs only a partner of its score.
    same_score = np.isclose(exported.scores[:, None], expected.scores, rtol=_TIE, atol=0)
    is_tied = np.isclose(expected.scores[:, None], expected.scores, rtol=_TIE, atol=0).sum(axis=0) > 1
    partners = same | (same_score & is_tied)
    agreeing = min(partners.any(axis=0).sum(), partners.any(axis=1).sum())
    total = max(len(exported), len(expected))
    if agreeing < int(MIN_AGREEMENT * total):
        raise InputError(
            f"This model cannot be exported: in onnxruntime, only {agreeing} of {total} detections are the model's. "
            "A layer that branches on its input, or turns a size into a Python number, does this."
        )
    return int(same.any(axis=0).sum())


def _same(exported: Detections, expected: Detections) -> np.ndarray:
    """[exported, expected] whether two detections are one, up to rounding."""
    longer_sides = (expected.boxes[:, 2:] - expected.boxes[:, :2]).max(axis=1)
    distances = np.abs(exported.boxes[:, None] - expected.boxes).max(axis=2)
    same = (exported.labels[:, None] == expected.labels) & (distances <= 0.1 + _BOX_TOLERANCE * longer_sides)
    for column in ("scores", "posteriors", "variances"):
        ours, theirs = getattr(exported, column), getattr(expected, column)
        if ours is not None:
            close = np.isclose(ours[:, None], theirs, rtol=_SCORE_TOLERANCE, atol=1e-9)
            same &= close.all(axis=2) if close.ndim == 3 else close
    return same
