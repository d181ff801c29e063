import json
from dataclasses import replace

import numpy as np
import pytest

from fusion_heads.cli.main import main
from fusion_heads.errors import InputError
from fusion_heads.late import fuse, rule
from fusion_heads.late.panel.ranking import BEST_SOURCE, SAMPLES, WBF, at_defaults, rank
from fusion_heads.late.panel.sets import PANEL, generated_sets, shipped_detections
from fusion_heads.metrics import Metric, compare


@pytest.fixture(autouse=True)
def _few_generated_frames(monkeypatch, tmp_path):
    monkeypatch.setattr("fusion_heads.cli.rank.generated_sets", lambda: generated_sets(2, 60))
    monkeypatch.setenv("FUSION_HEADS_DATA", str(tmp_path))


@pytest.mark.parametrize("metric", [Metric("coco"), Metric("miss-rate")], ids=lambda metric: metric.name)
def test_a_set_of_several_pairs_is_compared_as_eval_compares_their_means(metric):
    panel_set = generated_sets(4, 100)[3]
    a, b, c = panel_set.combinations[0].values()
    pairs = [{"a": a, "b": b}, {"b": b, "c": c}]
    panel_set = replace(panel_set, metric=metric, combinations=pairs)
    [standing] = rank([panel_set], {"nms": at_defaults("nms")}).standings
    score, labels = standing.scores[panel_set.name][0], panel_set.labels

    def error(source):
        value = metric.headline(metric.match(labels, source))
        return value if metric.lower_is_better else -value

    ours = [fuse(list(pair.values()), "nms") for pair in pairs]
    baselines = {WBF: [fuse(list(pair.values()), "wbf") for pair in pairs]}
    baselines[BEST_SOURCE] = [min(pair.values(), key=error) for pair in pairs]
    for name, theirs in baselines.items():
        expected, gap = compare(metric, labels, ours, theirs, samples=SAMPLES), score.against[name]
        assert (gap.value, gap.low, gap.high) == pytest.approx((expected.value, expected.low, expected.high))
        assert score.loss(name) == pytest.approx(np.mean(list(map(error, ours))) - np.mean(list(map(error, theirs))))


def test_the_worst_loss_sees_boxes_that_ap50_does_not():
    def loosened(panel_set, sources):
        fused = fuse(list(sources.values()), "wbf")
        return replace(fused, boxes=fused.boxes + np.array([0, 0, 0, 12]))

    sets = generated_sets(1, 100)
    first, last = rank(sets, {"loose": loosened, WBF: at_defaults("wbf")}).standings
    scores = sets[0].metric.score(sets[0].labels, loosened(sets[0], sets[0].combinations[0]))
    assert (first.name, last.worst_loss().measure) == (WBF, "AP")
    assert [score.value for score in last.scores["generated-0"]] == pytest.approx([scores["AP50"], scores["AP"]])


def test_a_rule_that_changes_its_input_spoils_no_other():
    @rule("vandal")
    def vandal(sources):
        sources[0].boxes[:] = 0
        return sources[0]

    sets = generated_sets(1, 60)
    expected = rank(sets, {"nms": at_defaults("nms")}).standings[0]
    assert rank(sets, {name: at_defaults(name) for name in ("vandal", "nms")}).standings[0] == expected


def test_with_no_data_it_ranks_a_plug_in_on_generated_detections_and_says_so(tmp_path, capsys):
    (tmp_path / "mine.py").write_text("from fusion_heads.late import rule\nrule('first')(lambda sources: sources[0])")
    assert main(["rank", "--plugin", str(tmp_path / "mine.py")]) == 0
    output = capsys.readouterr().out
    assert output.count("\n  first ") == output.count("\n  stack ") == 3  # two sets and the summary
    assert "are generated" in output
    assert "fusion-heads download all" in output


def test_a_refused_rule_is_named_and_the_rest_are_ranked(capsys):
    @rule("fussy")
    def fussy(sources):
        raise InputError("It needs variances.")

    assert main(["rank", "--rule", "fussy", "--rule", "nms", "--json"]) == 1
    printed = capsys.readouterr()
    assert [(one["rule"], len(one["sets"])) for one in json.loads(printed.out)["rules"]] == [("nms", 2), ("fussy", 0)]
    assert "fussy on generated-0: It needs variances." in printed.err


def test_calibrate_adds_cross_validated_rows(capsys):
    assert main(["rank", "--rule", "nms", "--set", "generated-1", "--calibrate", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert {one["rule"] for one in result["rules"]} == {"nms", "nms, calibrated", "calibrate's choice"}
    assert list(result["sets"]) == ["generated-1"]


def test_the_shipped_detections_meet_yolo_labels_by_frame_name(tmp_path, capsys):
    thermal, folder = shipped_detections("thermal", 0), tmp_path / "msrs391/val/labels"
    folder.mkdir(parents=True)
    for image, name in thermal.names.frames.items():
        own = thermal[(thermal.image == image) & (thermal.scores > 0.8)]
        sized = np.hstack([(own.boxes[:, :2] + own.boxes[:, 2:]) / 2, own.boxes[:, 2:] - own.boxes[:, :2]])
        np.savetxt(folder / f"{name}.txt", np.column_stack([own.labels - 1, sized / [640, 480, 640, 480]]), "%g")
    assert main(["rank", "--rule", "nms", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["generated"], result["missing"]) == (False, ["kaist-detections", "kitti-detections"])
    assert result["sets"]["msrs-seed0"]["sources"]["thermal"] == {"AP50": 100, "AP": 100}


def test_the_shipped_detections_are_small_and_whole():
    assert sum(path.stat().st_size for path in PANEL.iterdir()) < 3e6
    detections = shipped_detections("rgb", 2)
    assert (detections.posteriors.shape[1], detections.variances.shape[1], len(detections.seen)) == (4, 4, 50)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--data", "nowhere"], "no such folder"), (["--set", "kitti"], "not at hand"), (["--rule", "context"], "masks")],
)
def test_bad_arguments_are_refused(arguments, message, capsys):
    assert main(["rank", *arguments]) == 1
    assert message in capsys.readouterr().err
