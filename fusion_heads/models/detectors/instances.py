"""Between MMDetection's per-image predictions, with labels from 0, and `Detections`, with category ids from 1."""

from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData

from fusion_heads.structures.detections import Detections

_FLOATS = {"boxes": "bboxes", "scores": "scores", "posteriors": "posteriors", "variances": "variances"}


def to_detections(instances: InstanceData | dict[str, Any], image: int | str) -> Detections:
    columns = {ours: instances[theirs].cpu().numpy() for ours, theirs in _FLOATS.items() if theirs in instances}
    labels = instances["labels"].cpu().numpy() + 1
    return Detections(image=np.full(len(labels), image), labels=labels, seen=np.array([image]), **columns)


def to_instances(detections: Detections, device: torch.device) -> InstanceData:
    """One image's detections, best first. Scores stay in float64, where fused ones close to 1 still differ."""
    detections = detections[np.argsort(-detections.scores, kind="stable")]
    instances = InstanceData(labels=torch.tensor(detections.labels - 1, device=device))
    for ours, theirs in _FLOATS.items():
        column = getattr(detections, ours)
        if column is not None:
            instances[theirs] = torch.tensor(column, device=device)
    return instances
