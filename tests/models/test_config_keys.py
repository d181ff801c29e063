import re
import sys

import pytest
from detectors import CONFIGS, runner

from fusion_heads.cli.main import main
from fusion_heads.errors import InputError
from fusion_heads.models.configs import read_config

EARLY, LATE, RETINA = "demo/early_tiny", "demo/late_tiny", "msrs/early_retina_r18"
MAPS = "isaid1500/early_distance_r18"


@pytest.mark.parametrize(
    ("name", "slip", "right"),
    [
        (EARLY, "max_epochs", "train_cfg.max_epochs"),
        (EARLY, "train_cfg.max_epoch", "train_cfg.max_epochs"),
        (EARLY, "optimizer.lr", "optim_wrapper.optimizer.lr"),
        (EARLY, "optim_wrapper.lr", "optim_wrapper.optimizer.lr"),
        (EARLY, "seed", "randomness.seed"),
        (EARLY, "model.test_cfg.rcnn.max_per_image", "model.test_cfg.rcnn.max_per_img"),
        (EARLY, "model.test_cfg.score_thr", "model.test_cfg.rcnn.score_thr"),
        (EARLY, "model.test_cfg.rcnn.nms.iou_thr", "model.test_cfg.rcnn.nms.iou_threshold"),
        (EARLY, "model.merge_stages", "model.merge_stage"),
        (EARLY, "model.sensors.termal.mean", "model.sensors.thermal.mean"),
        (EARLY, "train_dataloader.workers", "train_dataloader.num_workers"),
        (EARLY, "test_evaluator.output", "test_evaluator.out"),
        (EARLY, "param_scheduler.0.start_fator", "param_scheduler.0.start_factor"),
        (EARLY, "default_hooks.checkpoint.intervall", "default_hooks.checkpoint.interval"),
        (EARLY, "model.roi_head.bbox_head.num_classes", "model.classes"),
        (LATE, "model.members.rgb.test_cfg.rcnn.score_thresh", "model.test_cfg.rcnn.score_thr"),
        (RETINA, "model.test_cfg.rcnn.score_thr", "model.test_cfg.score_thr"),
        (MAPS, "test_dataloader.dataset.maps.shifts", "test_dataloader.dataset.maps.shift"),
        (MAPS, "classes", "model.classes"),
    ],
)
def test_a_key_that_nothing_reads_is_refused_with_the_nearest_right_one(name, slip, right):
    with pytest.raises(InputError, match=rf"nothing reads the option {re.escape(slip)}\..* {re.escape(right)}[?,]"):
        read_config(CONFIGS / f"{name}.py", {slip: 1})


def test_a_mistyped_member_is_refused():
    with pytest.raises(InputError, match=r"option model\.members\.rbg\.precision"):
        read_config(CONFIGS / f"{LATE}.py", {"model.members.rbg.precision": "fp32"})


def test_a_slip_inside_a_nested_value_is_refused():
    with pytest.raises(InputError, match=r"option model\.merge\.windows"):
        read_config(CONFIGS / f"{EARLY}.py", {"model": {"merge": {"type": "AttentionMerge", "windows": 4}}})


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (EARLY, {"model.merge_stage": 2, "model.merge.type": "AttentionMerge", "model.merge.window": 4}),
        (EARLY, {"test_evaluator.out": "x.json", "train_dataloader.num_workers": 2, "randomness.deterministic": True}),
        (EARLY, {"optim_wrapper.clip_grad.max_norm": 1, "optim_wrapper.accumulative_counts": 2, "work_dir": "w"}),
        (EARLY, {"optim_wrapper.optimizer.betas": (0.9, 0.99), "log_processor.window_size": 1, "val_cfg": None}),
        (EARLY, {"train_dataloader.dataset.indices": 2, "val_dataloader.dataset.data_root": "d"}),
        (EARLY, {"default_hooks.checkpoint.out_dir": "o", "model.data_preprocessor.dropout": 0.5}),
        (EARLY, {"param_scheduler.1.end": 9, "param_scheduler.1.T_max": 9, "model.test_cfg.rcnn.nms.split_thr": 9}),
        (EARLY, {"optim_wrapper.optimizer": {"_delete_": True, "type": "SGD", "lr": 0.1, "momentum": 0.9}}),
        (EARLY, {"model.streams": [["rgb", "depth"]], "model.sensors.depth": {"mean": [0], "std": [1]}}),
        (LATE, {"model.options.prior": 0.2, "model.plugins": [], "model.members.rgb.backbone.with_cp": True}),
        (RETINA, {"model.backbone.base_channels": 8, "model.test_cfg.min_bbox_size": 2}),
        (EARLY, {"param_scheduler.0.convert_to_iter_based": False, "model.neck.norm_cfg.requires_grad": False}),
        (EARLY, {"default_hooks.cache.type": "EmptyCacheHook", "default_hooks.timer": None}),
        (RETINA, {"model.backbone.init_cfg.prefix": "b.", "model.neck.norm_cfg.eps": 0.1}),
        (MAPS, {"test_dataloader.dataset.maps.shift": (0, 0), "val_dataloader.dataset.maps.fault": "missing"}),
    ],
)
def test_keys_that_the_config_leaves_at_their_default_are_applied(name, options):
    cfg = read_config(CONFIGS / f"{name}.py", options)
    assert cfg.to_dict() != read_config(CONFIGS / f"{name}.py").to_dict()


def test_a_key_below_a_plain_value_is_refused():
    with pytest.raises(InputError, match="do not fit this config"):
        read_config(CONFIGS / f"{EARLY}.py", {"train_cfg.max_epochs.value": 1})


def test_a_command_refuses_a_slip(tmp_path, capsys):
    assert main(["browse", str(CONFIGS / f"{EARLY}.py"), "--out", str(tmp_path), "--cfg-options", "seed=1"]) == 1
    assert "Did you mean randomness.seed?" in capsys.readouterr().err


def test_the_runner_refuses_a_slip_that_was_typed_after_mim(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["train.py", str(CONFIGS / f"{EARLY}.py"), "--cfg-options", "max_epochs=6"])
    with pytest.raises(InputError, match=r"Did you mean train_cfg\.max_epochs\?"):
        runner(EARLY, tmp_path, max_epochs=6)
