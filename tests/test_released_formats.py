"""Files as released versions wrote them. Add to these; never change them."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from in_process import InProcess

from fusion_heads.cli.main import main
from fusion_heads.data.manifest import load_manifest
from fusion_heads.late import Calibration, read_detections
from fusion_heads.metrics import Metric, read_labels
from fusion_heads.study.jobs import runners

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


RUNS = Path("work_dirs/bench/released/early")


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A project as release 0.2.2 left it, as the current folder."""
    project = shutil.copytree(Path(__file__).parent / "released/0.2.2", tmp_path / "project")
    monkeypatch.chdir(project)
    monkeypatch.delenv("FUSION_HEADS_DATA", raising=False)
    monkeypatch.setattr("fusion_heads.study.bench.Processes", InProcess)
    for manifest in Path("data/demo").glob("*.json"):
        manifest.write_text(manifest.read_text().replace("ROOT", str(project / "scenes")))
    for config in list(RUNS.glob("*/*.py.txt")):
        config.rename(config.with_suffix(""))


def stored_scores():
    records = {path.name: json.loads(path.read_text()) for path in Path("benchmark/records").glob("*/*.seed0.json")}
    return {
        (name, split): score["values"]["AP50"]
        for name, record in records.items()
        for split, score in record["scores"].items()
    }


def test_detections_and_a_calibration_of_0_2_2_give_its_score(released):
    assert main(["fuse", f"{RUNS}/test.seed0.json", "--calibration", "calibration.json", "--out", "fused.json"]) == 0
    truth = read_labels("data/demo/test.json")
    scores = Metric("coco").score(truth, read_detections("fused.json", truth))
    assert (scores["AP50"], scores["AP"]) == pytest.approx((55.56, 21.71), abs=0.005)


def test_records_and_tables_of_0_2_2_are_reported(released):
    assert main(["report"]) == main(["report", "--check"]) == 0
    report = Path("RESULTS.md").read_text()
    assert "| 80.7 | 66.8 | baseline |" in report
    assert "| late | bayes of early | 60.3 | 55.6 |" in report
    assert "| bayes | 55.56 |" in report


def test_bench_takes_over_a_study_of_0_2_2_and_its_checkpoint_predicts_as_it_did(released, monkeypatch):
    before = stored_scores()
    monkeypatch.delattr(runners, "train")
    assert main(["bench", "study.yaml", "--test"]) == 0
    assert len(list(RUNS.glob("*/predictions/*/*.json"))) == 2
    assert stored_scores() == pytest.approx(before, abs=0.01)
    assert main(["report"]) == main(["report", "--check"]) == 0


def test_a_record_of_0_2_2_is_not_taken_over_for_another_recipe(released, monkeypatch):
    study = Path("study.yaml")
    study.write_text(study.read_text().replace("lr: 0.01", "lr: 0.02"))
    before, trained = stored_scores(), []
    monkeypatch.setattr(runners, "train", lambda cfg, *rest: trained.append(cfg.optim_wrapper.optimizer.lr))
    assert main(["bench", "study.yaml"]) == 1  # as the stand-in leaves no checkpoint
    assert (trained, stored_scores()) == ([0.02], before)
