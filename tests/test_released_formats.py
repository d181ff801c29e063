"""Files as released versions wrote them. Add to these; never change them."""

import cv2
import numpy as np
import pytest

from fusion_heads.data.manifest import load_manifest
from fusion_heads.late import Calibration, read_detections
from fusion_heads.metrics import Metric, read_labels

MANIFEST_1 = """{"info": {"format": "fusion-heads-manifest", "version": 1, "dataset": "rig", "root": "ROOT",
  "modalities": {"thermal": {"channels": 1, "dtype": "uint8"}}},
 "categories": [{"id": 1, "name": "person"}],
 "images": [{"id": 1, "name": "a", "file_name": "a.png", "height": 8, "width": 9, "files": {"thermal": "a.png"},
  "bytes": {"thermal": 80}, "digest": "0123456789abcdef", "tags": ["day"]}],
 "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "area": 12, "iscrowd": 0}]}"""
DETECTIONS_1 = """{"format": "fusion-heads-detections", "version": 1, "images": [1], "detections": [{"image_id": 1,
 "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.75, "posterior": [0.25, 0.75], "variance": [1, 1, 2, 2]}]}"""
CALIBRATION_1 = """{"format": "fusion-heads-calibration", "version": 1,
 "sources": [{"name": "thermal.json", "margins": false, "slope": 2.0, "offset": 0.0}],
 "rules": {"bayes": {"prior": 0.1, "iou": 0.5, "boxes": "variance", "weights": null}}}"""


def test_version_1_opens(tmp_path):
    for name, text in dict(val=MANIFEST_1, found=DETECTIONS_1, calibration=CALIBRATION_1).items():
        (tmp_path / f"{name}.json").write_text(text.replace("ROOT", str(tmp_path)))
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((8, 9), np.uint8))
    manifest = load_manifest(tmp_path, "val")
    assert manifest.read(manifest.images[0], "thermal").shape == (8, 9, 1)
    fused = Calibration.load(tmp_path / "calibration.json").fuse([read_detections(tmp_path / "found.json")])
    assert fused.scores == pytest.approx([0.9])
    assert Metric("voc").score(read_labels(manifest.path), fused)["AP50@day"] == 100
