"""Which changes train again, which predict again, which score again, and which do nothing."""

import shutil
import sys
from pathlib import Path

import cv2
import pytest
import torch
from detectors import build, config
from mmdet.registry import DATASETS, MODELS, TASK_UTILS, TRANSFORMS

from fusion_heads import recipes, shipped
from fusion_heads.cli.main import main
from fusion_heads.late.registry import RULES
from fusion_heads.recipes import Recipe, prediction_settings, training_settings

RULE = """
from fusion_heads.late import cluster, rule
from mine_helper import combine

@rule("mine")
def mine(sources):
    clusters = cluster(sources)
    return clusters.fused(combine(clusters))
"""


def keys(name="msrs/rgb_r18", **options):
    cfg = config(name, **options)
    return {
        "training": Recipe.of(training_settings(cfg, ["rgb"])).key,
        "prediction": Recipe.of(prediction_settings(cfg, "val")).key,
    }


@pytest.mark.parametrize(
    ("key", "value", "changed"),
    [
        ("default_hooks.logger.interval", 1, []),
        ("default_hooks.checkpoint.max_keep_ckpts", 9, []),
        ("train_cfg.val_interval", 1, []),
        ("train_cfg.max_epochs", 12.0, []),
        ("work_dir", "elsewhere", []),
        ("train_dataloader.dataset.data_root", "elsewhere", []),
        ("model.backbone.init_cfg.checkpoint", "a/copy.pth", []),
        ("model.backbone.out_indices", [1, 2, 3], []),
        ("model.sensors.thermal.mean", [1], []),
        ("val_dataloader.num_workers", 4, []),
        ("model.test_cfg.rcnn.score_thr", 0.3, ["prediction"]),
        ("model.test_cfg.rpn.nms_pre", 9, ["prediction"]),
        ("val_dataloader.dataset.pipeline.1.transforms.0.scale", (9, 9), ["prediction"]),
        ("optim_wrapper.optimizer.lr", 0.1, ["training"]),
        ("model.sensors.rgb.mean", [1, 2, 3], ["training"]),
        ("model.layers", "stock", ["training"]),
        ("randomness.seed", 1, ["training"]),
        ("auto_scale_lr.enable", True, ["training"]),
        ("train_dataloader.num_workers", 4, ["training"]),
        ("custom_hooks", [{"type": "EMAHook"}], ["training"]),
    ],
)
def test_each_setting_is_in_the_recipe_that_it_decides(key, value, changed):
    before, after = keys(), keys(**{key: value})
    assert [part for part in before if before[part] != after[part]] == changed


def test_renaming_a_registered_class_changes_no_recipe(monkeypatch):
    before = keys()
    monkeypatch.setitem(recipes.ROLES, "CropAroundObject", recipes.ROLES["ObjectCrop"])
    assert keys(**{"train_dataloader.dataset.pipeline.2.transforms.1.type": "CropAroundObject"}) == before


def test_every_class_of_ours_that_a_recipe_can_name_has_a_role_of_its_own():
    config("demo/rgb_tiny")  # registers them
    registries = (DATASETS, MODELS, TASK_UTILS, TRANSFORMS)
    ours = {
        name
        for registry in registries
        for name, registered in registry.module_dict.items()
        if registered.__module__.startswith("fusion_heads.") and not name.startswith(("Fast", "FusionBackbone"))
    }
    assert ours <= recipes.ROLES.keys()
    assert len(set(recipes.ROLES.values())) == len(recipes.ROLES)


def is_reported_stale(capsys, cause):
    """`report --check` fails even on a report that has just been written."""
    capsys.readouterr()
    return (main(["report"]), main(["report", "--check"])) == (0, 1) and cause in capsys.readouterr().err


def test_moving_the_project_and_its_data_or_rewording_the_study_runs_nothing(bench, source, tmp_path, monkeypatch):
    bench()
    before = bench.records()
    moved = shutil.move(tmp_path / "project", tmp_path / "moved")
    monkeypatch.chdir(moved)
    assert main(["prepare", "demo", str(shutil.move(source, tmp_path / "moved source"))]) == 0
    bench.keys["title"] = "A better title"
    bench.write(**{"default_hooks.logger.interval": 1})
    assert main(["report"]) == main(["report", "--check"]) == 0
    assert "## A better title" in Path("RESULTS.md").read_text()
    assert (bench(**{"default_hooks.logger.interval": 1}), bench.predicted, bench.records()) == ([], [], before)


def test_a_changed_learning_rate_trains_again_and_says_why(bench, capsys):
    bench(rows=["rgb"])
    bench.write(["rgb"], **{"optim_wrapper.optimizer.lr": 0.001})
    assert is_reported_stale(capsys, "optim_wrapper.optimizer.lr: 0.002 -> 0.001")
    assert bench(rows=["rgb"], **{"optim_wrapper.optimizer.lr": 0.001}) == ["rgb"]
    assert "optim_wrapper.optimizer.lr: 0.002 -> 0.001" in capsys.readouterr().err


def test_a_changed_training_image_or_initial_weights_trains_again(bench, source, capsys):
    bench(rows=["rgb"])
    path = str(source / "train/vi/00000D.png")
    cv2.imwrite(path, 255 - cv2.imread(path))
    assert is_reported_stale(capsys, "pixels: ")
    assert bench(rows=["rgb"]) == ["rgb"]
    state = build(config("demo/rgb_tiny")).state_dict()
    for _ in range(2):
        state["rpn_head.rpn_cls.bias"] += 1
        torch.save(state, "initial.pth")
        assert bench(rows=["rgb"], load_from="initial.pth") == ["rgb"]
    Path("initial.pth").rename("renamed.pth")
    assert bench(rows=["rgb"], load_from="renamed.pth") == []


def test_a_changed_test_threshold_only_predicts_again(bench, capsys):
    bench()
    bench.write(**{"model.test_cfg.rcnn.score_thr": 0.2})
    assert is_reported_stale(capsys, "score_thr: 0.01 -> 0.2")
    assert (bench(**{"model.test_cfg.rcnn.score_thr": 0.2}), bench.predicted) == ([], ["rgb", "thermal"])
    assert main(["report"]) == main(["report", "--check"]) == 0


def test_changed_labels_are_only_scored_again_and_an_old_test_score_leaves(bench, source, capsys):
    bench("--test")
    before = bench.records()
    for split in ("val", "test"):
        (source / split / "labels/00000D.txt").write_text("")
    main(["prepare", "demo", str(source)])
    assert is_reported_stale(capsys, "labels: ")
    assert (bench(), bench.predicted) == ([], [])
    for key, record in bench.records().items():
        assert list(record["scores"]) == ["val"]
        assert record["scores"]["val"]["scoring"] != before[key]["scores"]["val"]["scoring"]
    assert (bench("--test"), bench.predicted) == ([], [])
    assert main(["report"]) == main(["report", "--check"]) == 0


def test_naming_the_videos_renews_the_intervals_and_trains_nothing(bench, source):
    bench(rows=["rgb"])
    Path("demo.yaml").write_text((shipped.CARDS / "demo.yaml").read_text() + "video: '[DN]$'\n")
    assert main(["prepare", "demo.yaml", str(source)]) == 0
    assert (bench(rows=["rgb"]), bench.predicted) == ([], [])
    assert bench.records()["rgb", 0]["scores"]["val"]["resamples"]["units"] == 2


@pytest.fixture
def with_rule(bench, monkeypatch):
    """Gives the study's own rule a new helper, as a new process would find it."""
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("mine.py").write_text(RULE)
    bench.keys["plugins"] = "mine.py"
    bench.rows = {"rgb": bench.rows["rgb"], "mine": {"rule": "mine", "sources": ["rgb"]}}

    def forget():
        RULES.pop("mine", None)
        for name in [name for name in sys.modules if name.startswith("mine_")]:
            del sys.modules[name]

    def change(expression):
        forget()
        Path("mine_helper.py").write_text(f"def combine(clusters):\n    return {expression}\n")

    yield change
    forget()


LEARNS = {"train_cfg.max_epochs": 5, "param_scheduler": None}


def test_a_rule_that_behaves_otherwise_is_stale_but_one_that_is_reworded_is_not(bench, with_rule, capsys):
    with_rule("clusters.scores.max(axis=1)")
    bench("--test", **LEARNS)
    before = bench.records()["mine", 0]
    with_rule("clusters.scores[:, 0]  # the only source")
    assert main(["report"]) == main(["report", "--check"]) == 0
    with_rule("1 - clusters.scores.max(axis=1)")
    assert is_reported_stale(capsys, "behaviour: ")
    assert (bench(**LEARNS), bench.predicted) == ([], [])
    scores = bench.records()["mine", 0]["scores"]
    assert list(scores) == ["val"]
    assert scores["val"]["values"]["AP50"] != before["scores"]["val"]["values"]["AP50"]


def test_a_change_that_shows_only_on_the_real_detections_renews_the_whole_record(bench, with_rule):
    with_rule("clusters.scores[:, 0]")
    bench("--test", **LEARNS)
    before = bench.records()["mine", 0]["scores"]["val"]
    on_small_frames = "clusters.fused(clusters.scores[:, 0]).boxes.max(initial=0) < 200"
    with_rule(f"1 - clusters.scores[:, 0] if {on_small_frames} else clusters.scores[:, 0]")
    bench(**LEARNS)
    scores = bench.records()["mine", 0]["scores"]
    assert list(scores) == ["val"]
    assert scores["val"]["scoring"] == before["scoring"]
    assert scores["val"]["values"] != before["values"]


def test_a_record_of_a_row_that_has_left_the_study_fails_the_check(bench, capsys):
    bench()
    bench.write(["rgb", "thermal"])
    assert is_reported_stale(capsys, "has no such row any more")
