"""One early-fusion detector, trained from random weights on the demo's scenes, and the commands that follow it."""

import json
import shutil

import numpy as np
import pytest
from detectors import CONFIGS, runner

from fusion_heads.cli.main import main
from fusion_heads.data.io.detections import read_detections
from fusion_heads.data.manifest import load_manifest
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.synthetic.scenes import write_scenes
from fusion_heads.metrics import Metric, read_labels
from fusion_heads.structures.detections import Detections

EARLY = "demo/early_tiny"
CARD = """
classes: [diamond, triangle, block]
modalities:
  rgb: {{files: ["{{split}}/vi/{{name}}{rgb}"], channels: 3}}
  thermal: {{files: ["{{split}}/ir/{{name}}{thermal}"], channels: 1}}
labels: labels
"""


def in_folder(data):
    return {f"{split}_dataloader__dataset__data_root": str(data) for split in ("train", "val", "test")}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """The folder with its scenes, data and checkpoint, and its scores on the test split."""
    folder = tmp_path_factory.mktemp("trained")
    write_scenes(folder / "scenes", {"train": 200, "val": 1, "test": 40})
    prepare(load_card("demo"), folder / "scenes", folder / "data", say=len)
    run = runner(EARLY, folder, **in_folder(folder / "data"), train_cfg__max_epochs=4)
    run.train()
    return folder, run.test()


def ceiling(data, sensor):
    """The AP50 of a detector that finds every object that one sensor shows, and nothing else."""
    manifest, truth = load_manifest(data, "test"), read_labels(data / "test.json")
    visible = []
    for frame, box in zip(truth.frame, truth.boxes.round().astype(int), strict=True):
        pixels = manifest.read(manifest.images[frame], sensor).mean(axis=2)
        x, y = (box[:2] + box[2:]) // 2
        # Backgrounds are smooth, and an object is much brighter than any.
        around = pixels[max(box[1] - 3, 0) : box[3] + 3, max(box[0] - 3, 0) : box[2] + 3]
        rim = np.concatenate([around[0], around[-1], around[:, 0], around[:, -1]])
        visible.append(pixels[y - 2 : y + 3, x - 2 : x + 3].mean() > 1.4 * np.median(rim))
    perfect = Detections(truth.images[truth.frame], truth.boxes, np.ones(len(truth.boxes)), truth.labels)
    return Metric("coco").score(truth, perfect[np.array(visible)])["AP50"]


def test_a_detector_learns(trained):
    assert trained[1]["AP50"] > 90


@pytest.mark.parametrize("sensor", ["rgb", "thermal"])
def test_early_fusion_passes_what_one_sensor_could_reach(trained, sensor):
    folder, scores = trained
    best = ceiling(folder / "data", sensor)
    assert 65 < best < 85  # each sensor misses a quarter of the objects
    assert scores["AP50"] > best + 5


@pytest.mark.parametrize(
    ("names", "suffixes"),
    [
        ([str(number) for number in range(1, 13)], dict(rgb="", thermal="")),
        (["0", "3", "10", "11", "2", "7", "007a", "0042", "100", "25", "9", "5"], dict(rgb="", thermal="")),
        ([str(number) for number in range(12, 0, -1)], dict(rgb="_RGB", thermal="_PreviewData")),
    ],
    ids=["numbers", "gaps", "suffixes"],
)
def test_predict_test_fuse_calibrate_and_eval_agree_on_the_frames(trained, names, suffixes, tmp_path, capsys):
    folder, _ = trained
    source, data, checkpoint = tmp_path / "source", tmp_path / "data", str(folder / "epoch_4.pth")
    for kind, suffix in (("vi", suffixes["rgb"]), ("ir", suffixes["thermal"]), ("labels", "")):
        (source / "test" / kind).mkdir(parents=True)
        for name, path in zip(names, sorted((folder / "scenes/test" / kind).iterdir()), strict=False):
            shutil.copy(path, source / "test" / kind / f"{name}{suffix}{path.suffix}")
    (tmp_path / "rig.yaml").write_text(CARD.format(**suffixes))

    def command(*words):
        capsys.readouterr()
        assert main([str(word) for word in words]) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    command("prepare", tmp_path / "rig.yaml", source, "--out", data)
    labels, tested, predicted = data / "test.json", tmp_path / "tested.json", tmp_path / "detections.json"
    options = dict(load_from=checkpoint, test_evaluator__out=str(tested), test_dataloader__batch_size=1)
    logged = runner(EARLY, tmp_path / "work", **in_folder(data), **options).test()["AP50"]
    rgb = f"rgb={source}/test/vi/{{name}}{suffixes['rgb']}"
    thermal = f"thermal={source}/test/ir/{{name}}{suffixes['thermal']}"
    inputs = ["--input", rgb, "--input", thermal, "--no-pictures"]
    command("predict", CONFIGS / f"{EARLY}.py", checkpoint, *inputs, "--out", tmp_path)
    assert sorted(read_detections(predicted).names.frames.values()) == sorted(names)

    # The two files hold the same boxes, so NMS over both gives them back only if their frames meet.
    fused, calibrated, calibration = (tmp_path / f"{name}.json" for name in ("fused", "calibrated", "calibration"))
    command("fuse", predicted, tested, "--rule", "nms", "--iou", "0.99", "--out", fused)
    command("calibrate", labels, predicted, tested, "--out", calibration)
    command(
        "fuse", predicted, tested, "--calibration", calibration, "--rule", "nms", "--iou", "0.99", "--out", calibrated
    )
    assert len(read_detections(fused)) == len(read_detections(tested))
    assert logged > 85
    for detections in (tested, predicted, fused, calibrated):
        scores = json.loads(command("eval", labels, detections, "--metric", "coco", "--json"))
        assert scores["AP50"] == pytest.approx(logged, abs=1e-6)
