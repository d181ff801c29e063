from dataclasses import replace

import numpy as np
import pytest
from mmdet.evaluation import eval_map
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from tables import BOX, crowded, table, write_labels

from fusion_heads.data.io.detections.coco_json import coco_rows
from fusion_heads.errors import InputError
from fusion_heads.metrics import Metric


def crowded_case(seed, tmp_path, jitter=0.5):
    rng = np.random.default_rng(seed)
    objects, detections = crowded(rng, 60, 10), crowded(rng, 300, 12)
    # The references order equal scores by line or at random, and VOC's disagree on an IoU of exactly 0.5.
    detections = replace(detections, scores=rng.random(300), boxes=detections.boxes + rng.normal(0, jitter, (300, 4)))
    objects = replace(objects, boxes=objects.boxes + rng.normal(0, jitter, (60, 4)))
    return write_labels(tmp_path / "l.json", objects, 12, rng.random(60) < 0.15), detections


@pytest.mark.parametrize("jitter", [0, 0.5], ids=["IoUs on the thresholds", "anywhere"])
@pytest.mark.parametrize("seed", range(6))
def test_coco_equals_pycocotools(seed, jitter, tmp_path):
    truth, detections = crowded_case(seed, tmp_path, jitter)
    labels = COCO(truth.path)
    reference = COCOeval(labels, labels.loadRes(coco_rows(detections)), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    ours = Metric("coco").score(truth, detections)
    assert [ours["AP"], ours["AP50"], ours["AP75"]] == pytest.approx(100 * reference.stats[:3])
    at_ten = reference.eval["precision"][..., 0, 1]
    capped = Metric("coco", cap=10).score(truth, detections)
    assert [capped["AP"], capped["AP50"]] == pytest.approx([100 * at_ten.mean(), 100 * at_ten[0].mean()])


@pytest.mark.parametrize(("name", "mode"), [("voc07", "11points"), ("voc", "area")])
@pytest.mark.parametrize("seed", range(4))
def test_voc_equals_mmdetection(seed, tmp_path, name, mode):
    truth, detections = crowded_case(seed, tmp_path)
    results, annotations = [], []
    for image in range(12):
        rows = np.column_stack([detections.boxes, detections.scores])
        results.append([rows[(detections.image == image) & (detections.labels == label)] for label in (1, 2)])
        easy, hard = ((truth.frame == image) & (truth.ignore == flag) for flag in (False, True))
        annotations.append(
            {"bboxes": truth.boxes[easy], "labels": truth.labels[easy] - 1}
            | {"bboxes_ignore": truth.boxes[hard], "labels_ignore": truth.labels[hard] - 1}
        )
    mean, classes = eval_map(results, annotations, use_legacy_coordinate=True, eval_mode=mode, nproc=1, logger="silent")
    ours = Metric(name).score(truth, detections)
    assert [ours["AP50"], ours["AP50/car"]] == pytest.approx([100 * mean, 100 * classes[1]["ap"]], abs=1e-4)


@pytest.mark.parametrize("name", ["voc07", "voc", "coco"])
def test_perfect_empty_and_foreign_results(tmp_path, name):
    truth = write_labels(tmp_path / "l.json", table((BOX, 1)))
    assert Metric(name).score(truth, table((BOX, 0.5)))["AP50"] == pytest.approx(100)
    assert Metric(name).score(truth, table((BOX, 0.5))[:0])["AP50"] == 0
    with pytest.raises(InputError, match="Image 9 is not in"):
        Metric(name).score(truth, table((BOX, 0.5, 9)))


def test_a_cap_that_cuts_detections_is_reported(tmp_path):
    objects = table(*(([30 * n, 0, 30 * n + 20, 20], 0.9) for n in range(5)))
    truth = write_labels(tmp_path / "l.json", objects)
    assert "leaves 2 of 5 unscored" in Metric("coco", cap=3).cap_warning(truth, objects)
    assert Metric("coco", cap=5).cap_warning(truth, objects) is None
    assert Metric("voc", cap=3).cap_warning(truth, objects) is None


def test_equal_scores_are_ordered_by_box_and_not_by_line(tmp_path):
    truth = write_labels(tmp_path / "l.json", table(([100, 100, 120, 160], 1)))
    detections = table(([100, 100, 120, 160], 0.5), (BOX, 0.5))
    assert [Metric("coco").score(truth, rows)["AP50"] for rows in (detections, detections[::-1])] == [50, 50]


def test_many_classes_score_as_each_does_alone(tmp_path):
    rng = np.random.default_rng(0)
    objects, detections = crowded(rng, 400, 3, 40), crowded(rng, 1500, 3, 40)
    truth = write_labels(tmp_path / "l.json", objects, classes=[f"c{n}" for n in range(1, 41)])
    together = Metric("coco").score(truth, detections)
    alone = {n: Metric("coco").score(truth, detections[detections.labels == n])[f"AP50/c{n}"] for n in range(1, 41)}
    assert {n: together[f"AP50/c{n}"] for n in alone} == pytest.approx(alone, abs=1e-10)
