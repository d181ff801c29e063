"""Between MMDetection's per-image predictions, with labels from 0, and the table, with category ids from 1."""

from typing import Any

import numpy as np
import torch
from mmengine.structures import InstanceData

from fusion_heads.structures.detections import Detections

_FLOATS = {"boxes": "bboxes", "scores": "scores", "posteriors": "posteriors", "variances": "variances"}


def to_table(instances: InstanceData | dict[str, Any], image: int | str) -> Detections:
    columns = {ours: instances[theirs].cpu().numpy() for ours, theirs in _FLOATS.items() if theirs in instances}
    labels = instances["labels"].cpu().numpy() + 1
    return Detections(image=np.full(len(labels), image), labels=labels, seen=np.array([image]), **columns)


def to_instances(table: Detections, device: torch.device) -> InstanceData:
    """One image's rows, best first. Scores stay in float64, where fused ones close to 1 still differ."""
    table = table[np.argsort(-table.scores, kind="stable")]
    instances = InstanceData(labels=torch.tensor(table.labels - 1, device=device))
    for ours, theirs in _FLOATS.items():
        if (column := getattr(table, ours)) is not None:
            instances[theirs] = torch.tensor(column, device=device)
    return instances
