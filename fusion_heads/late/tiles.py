"""From detections in tiles or resized scenes back to the scenes, where they are scored."""

from dataclasses import replace

import numpy as np

from fusion_heads.data.manifest import Manifest
from fusion_heads.late.registry import fuse
from fusion_heads.structures.detections import Detections

MERGE_IOU = 0.3  # DOTA's


def to_scenes(manifest: Manifest, table: Detections) -> Detections:
    """Detections by the frame ids of `manifest`, in the ids and pixels of its `labels_path`."""
    if not (scenes := manifest.coco["info"].get("scenes")):
        return table
    names = np.array([image["scene"] for image in manifest.images])
    parts = np.array([image["part"] for image in manifest.images])
    sizes = np.array([[image["width"], image["height"]] for image in manifest.images])
    scale = np.tile((parts[:, 2:] - parts[:, :2]) / sizes, 2)[table.image - 1]
    moved = replace(
        table,
        image=names[table.image - 1],
        boxes=table.boxes * scale + np.tile(parts[table.image - 1, :2], 2),
        variances=None if table.variances is None else table.variances * scale**2,
        seen=None if table.seen is None else np.unique(names[table.seen - 1]),
    )
    return fuse([moved], "nms", iou=MERGE_IOU) if scenes["tiled"] else moved
