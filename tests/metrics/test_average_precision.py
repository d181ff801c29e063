import json
from dataclasses import replace

import numpy as np
import pytest
from mmdet.evaluation import eval_map
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tables import BOX, crowded, table, write_labels

from fusion_heads.data.io.detections.coco_json import coco_rows
from fusion_heads.errors import InputError
from fusion_heads.metrics import Metric, read_labels


def crowded_case(seed, tmp_path, jitter=0.5):
    rng = np.random.default_rng(seed)
    objects, found = crowded(rng, 60, 10), crowded(rng, 300, 12)
    # The references order equal scores by line or at random, and VOC's disagree on an IoU of exactly 0.5.
    found = replace(found, scores=rng.random(300), boxes=found.boxes + rng.normal(0, jitter, (300, 4)))
    objects = replace(objects, boxes=objects.boxes + rng.normal(0, jitter, (60, 4)))
    return write_labels(tmp_path / "l.json", objects, 12, rng.random(60) < 0.15), found


@pytest.mark.parametrize("jitter", [0, 0.5], ids=["IoUs on the thresholds", "anywhere"])
@pytest.mark.parametrize("seed", range(6))
def test_coco_equals_pycocotools(seed, jitter, tmp_path):
    truth, found = crowded_case(seed, tmp_path, jitter)
    labels = COCO(truth.path)
    reference = COCOeval(labels, labels.loadRes(coco_rows(found)), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    ours = Metric("coco").score(truth, found)
    assert [ours["AP"], ours["AP50"], ours["AP75"]] == pytest.approx(100 * reference.stats[:3])
    at_ten = reference.eval["precision"][..., 0, 1]
    capped = Metric("coco", cap=10).score(truth, found)
    assert [capped["AP"], capped["AP50"]] == pytest.approx([100 * at_ten.mean(), 100 * at_ten[0].mean()])


@pytest.mark.parametrize(("name", "mode"), [("voc07", "11points"), ("voc", "area")])
@pytest.mark.parametrize("seed", range(4))
def test_voc_equals_mmdetection(seed, tmp_path, name, mode):
    truth, found = crowded_case(seed, tmp_path)
    results, annotations = [], []
    for image in range(12):
        rows = np.column_stack([found.boxes, found.scores])
        results.append([rows[(found.image == image) & (found.labels == label)] for label in (1, 2)])
        easy, hard = ((truth.frame == image) & (truth.ignore == flag) for flag in (False, True))
        annotations.append(
            {"bboxes": truth.boxes[easy], "labels": truth.labels[easy] - 1}
            | {"bboxes_ignore": truth.boxes[hard], "labels_ignore": truth.labels[hard] - 1}
        )
    mean, classes = eval_map(results, annotations, use_legacy_coordinate=True, eval_mode=mode, nproc=1, logger="silent")
    ours = Metric(name).score(truth, found)
    assert [ours["AP50"], ours["AP50/car"]] == pytest.approx([100 * mean, 100 * classes[1]["ap"]], abs=1e-4)


@pytest.mark.parametrize("name", ["voc07", "voc", "coco"])
def test_perfect_empty_and_foreign_results(tmp_path, name):
    truth = write_labels(tmp_path / "l.json", table((BOX, 1)))
    assert Metric(name).score(truth, table((BOX, 0.5)))["AP50"] == pytest.approx(100)
    assert Metric(name).score(truth, table((BOX, 0.5))[:0])["AP50"] == 0
    with pytest.raises(InputError, match="Image 9 is not in"):
        Metric(name).score(truth, table((BOX, 0.5, 9)))


@pytest.mark.parametrize(("flag", "ignored"), [("0", False), (None, False), (False, False), ("1", True), (True, True)])
def test_a_flag_means_the_same_as_text(tmp_path, flag, ignored):
    path = write_labels(tmp_path / "l.json", table((BOX, 1))).path
    path.write_text(path.read_text().replace('"iscrowd": 0', f'"iscrowd": {json.dumps(flag)}'))
    assert read_labels(path).ignore.tolist() == [ignored]
