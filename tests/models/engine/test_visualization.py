"""`browse`."""

import cv2
import numpy as np
import pytest
from detectors import CONFIGS, config

from fusion_heads.cli.main import main
from fusion_heads.data.manifest import load_manifest
from fusion_heads.models.engine import visualization


@pytest.mark.parametrize("labels_first", [False, True])
def test_validation_labels_are_drawn_on_the_resized_frame(data_root, tmp_path, monkeypatch, labels_first):
    cfg = config("demo/early_tiny")
    resize = dict(type="Registered", transforms=[dict(type="Resize", scale=(384, 192))])  # from 128x96
    cfg.val_dataloader.dataset.pipeline.insert(2 if labels_first else 1, resize)
    drawn = []
    draw = visualization.draw_panels
    monkeypatch.setattr(visualization, "draw_panels", lambda images, marks: drawn.extend(marks) or draw(images, marks))
    visualization.browse(cfg, tmp_path, "val", 1)

    manifest = load_manifest(data_root / "demo", "val")
    boxes = np.array(
        [row["bbox"] for row in manifest.coco["annotations"] if row["image_id"] == manifest.images[0]["id"]]
    )
    boxes[:, 2:] += boxes[:, :2]
    np.testing.assert_allclose([mark.box for mark in drawn], boxes * [3, 2, 3, 2], atol=1e-4)


def test_browse_replaces_its_own_pictures_and_no_others(data_root, tmp_path, capsys):
    command = ["browse", str(CONFIGS / "demo/early_tiny.py"), "--out", str(tmp_path), "--count", "2"]
    assert main(command) == main(command) == 0
    first, last = sorted(tmp_path.iterdir())
    first.unlink()
    cv2.imwrite(str(last), np.zeros((8, 8), np.uint8))
    mine = last.read_bytes()
    assert main(command) == 1
    assert f"{last.name}: was not written by this command" in capsys.readouterr().err
    assert last.read_bytes() == mine
    assert not first.exists()
