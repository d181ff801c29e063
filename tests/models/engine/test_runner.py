import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from detectors import CONFIGS, build, config, runner
from tables import assert_same_rows, rows_of

from fusion_heads.errors import InputError
from fusion_heads.late import Calibration, fuse, read_detections
from fusion_heads.late.calibration.stored import ScoreMap
from fusion_heads.metrics import Metric, read_labels

pytestmark = pytest.mark.usefixtures("data_root")
MIM = str(Path(sys.executable).with_name("mim"))
MEMBERS = dict(rgb=dict(streams=[["rgb"]]), thermal=dict(streams=[["thermal"]]))
LATE = dict(model__type="LateFusion", model__members=MEMBERS, model__rule="bayes")


def late_runner(folder, **options):
    return runner("_base_/recipes/demo_tiny", folder, **(LATE | options))


def test_mim_trains_is_killed_resumes_and_tests(tmp_path):
    """Also: a bare --resume with no checkpoint yet keeps load_from, and --amp works on any device."""
    initial = tmp_path / "initial.pth"
    torch.save(build(config("demo/rgb_tiny")).state_dict(), initial)
    target = ["mmdet", str(CONFIGS / "demo/early_tiny.py"), "--work-dir", str(tmp_path)]
    train = [MIM, "train", *target, "--resume", "--amp", "--cfg-options", f"load_from={initial}"]
    with (tmp_path / "first.log").open("w") as log:
        endless = [*train, "train_cfg.max_epochs=9999"]
        first = subprocess.Popen(endless, stdout=log, stderr=log, start_new_session=True)
        while first.poll() is None and not list(tmp_path.glob("epoch_[2-9]*.pth")):
            time.sleep(0.02)
        assert first.poll() is None, (tmp_path / "first.log").read_text()
        os.killpg(first.pid, signal.SIGKILL)
        first.wait()
    assert f"Loaded {initial}" in (tmp_path / "first.log").read_text()

    last = 1 + max(int(path.stem[6:]) for path in tmp_path.glob("epoch_*.pth"))
    output = subprocess.check_output([*train, f"train_cfg.max_epochs={last}"], text=True)
    assert f"resumed epoch: {last - 1}," in output
    checkpoint = tmp_path / f"epoch_{last}.pth"
    assert torch.load(checkpoint, weights_only=True)["meta"]["iter"] == 2 * last
    assert re.search(
        r"AP50: \d", subprocess.check_output([MIM, "test", *target, "--checkpoint", checkpoint], text=True)
    )


@pytest.mark.parametrize("workers", [0, 1])
def test_resuming_gives_the_weights_of_an_unbroken_run(tmp_path, monkeypatch, workers):
    monkeypatch.setattr("mmengine.runner.runner.get_device", lambda: "cpu")  # CUDA's atomic adds are not deterministic
    pipeline = config("demo/early_tiny").train_dataloader.dataset.pipeline
    pipeline.insert(2, dict(type="Registered", transforms=[dict(type="RandomFlip", prob=0.5)]))
    options = dict(train_cfg__max_epochs=2, train_dataloader=dict(num_workers=workers, dataset=dict(pipeline=pipeline)))
    whole = runner("demo/early_tiny", tmp_path, **options).train().state_dict()
    (tmp_path / "epoch_2.pth").unlink()
    resumed = runner("demo/early_tiny", tmp_path, **options, resume=True).train().state_dict()
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)


@pytest.mark.parametrize("first", ["stock", "fast"])
def test_a_run_resumes_with_the_other_layers(tmp_path, first):
    """Their filters differ in memory order, and a fused optimiser does not look at strides."""
    layers = [first, "fast" if first == "stock" else "stock"]
    before = runner("demo/early_tiny", tmp_path, model__layers=layers[0])
    before.train()
    after = runner("demo/early_tiny", tmp_path, model__layers=layers[1], resume=True)
    after.train()
    assert [bool(one.optim_wrapper.param_groups[0]["fused"]) for one in (before, after)] == [
        n == "fast" for n in layers
    ]
    for old, new in zip(before.model.parameters(), after.model.parameters(), strict=True):
        moment = after.optim_wrapper.optimizer.state[new]["exp_avg"]
        assert torch.equal(moment, before.optim_wrapper.optimizer.state[old]["exp_avg"])
        assert all(a == b for a, b, size in zip(moment.stride(), new.stride(), new.shape, strict=True) if size > 1)


def test_fp16_scales_the_loss_and_resumes_across_precisions(tmp_path):
    for epoch, precision in enumerate(("fp32", "fp16", "fp16", "fp32"), 1):
        run = runner("demo/rgb_tiny", tmp_path, model__precision=precision, train_cfg__max_epochs=epoch, resume=True)
        assert run.precision == precision
        assert all(weight.isfinite().all() for weight in run.train().parameters())
        saved = torch.load(tmp_path / f"epoch_{epoch}.pth", weights_only=True)["optimizer"]
        assert ("loss_scaler" in saved) == (precision == "fp16")


def test_a_bare_resume_with_no_checkpoint_keeps_the_configs_load_from(tmp_path):
    (tmp_path / "tune.py").write_text(f'_base_ = "{CONFIGS}/demo/early_tiny.py"\nload_from = "absent.pth"\n')
    with pytest.raises(InputError, match=r"absent\.pth: cannot get"):
        runner(tmp_path / "tune", tmp_path, resume=True, load_from=None).train()


def test_a_failed_save_leaves_no_checkpoint(tmp_path, monkeypatch):
    def disk_full(checkpoint, path, **options):
        Path(path).write_bytes(b"half")
        raise OSError("No space left on device")

    monkeypatch.setattr("mmengine.runner.runner.save_checkpoint", disk_full)
    with pytest.raises(OSError, match="No space"):
        runner("demo/rgb_tiny", tmp_path).train()
    assert not list(tmp_path.glob("*.pth*"))


def test_classes_in_another_order_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"Set model\.classes"):
        runner("demo/rgb_tiny", tmp_path, model__classes=["block", "triangle", "diamond"]).train()


@pytest.fixture(scope="module")
def members(prepared, tmp_path_factory):
    """Two trained checkpoints and their saved test detections."""
    folder = tmp_path_factory.mktemp("members")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUSION_HEADS_DATA", str(prepared))
        for name in MEMBERS:
            trained = runner(f"demo/{name}_tiny", folder / name, test_evaluator__out=str(folder / f"{name}.json"))
            trained.train()
            trained.test()
    return [f"{folder}/{n}/epoch_1.pth" for n in MEMBERS], [read_detections(folder / f"{n}.json") for n in MEMBERS]


@pytest.mark.parametrize("rule", ["pool", "nms", "average", "bayes", "consensus"])
def test_live_late_fusion_equals_fusing_saved_detections(tmp_path, data_root, members, rule):
    checkpoints, saved = members
    out = str(tmp_path / "live.json")
    logged = late_runner(tmp_path, model__rule=rule, load_from=",".join(checkpoints), test_evaluator__out=out).test()
    assert_same_rows(read_detections(out), rows_of(fuse(saved, rule)), 1e-6)
    assert logged == pytest.approx(Metric("coco").score(read_labels(data_root / "demo/test.json"), fuse(saved, rule)))


def test_live_late_fusion_applies_a_calibration(tmp_path, members):
    calibration = Calibration([ScoreMap(name, False, 2.0, -1.0) for name in MEMBERS], {"bayes": {"prior": 0.2}})
    calibration.save(tmp_path / "c.json")
    options = dict(model__calibration=str(tmp_path / "c.json"), test_evaluator__out=str(tmp_path / "live.json"))
    late_runner(tmp_path, load_from=",".join(members[0]), **options).test()
    assert_same_rows(read_detections(tmp_path / "live.json"), rows_of(calibration.fuse(members[1])), 1e-6)


def test_late_fusion_refuses_too_few_or_swapped_checkpoints(tmp_path, members):
    with pytest.raises(InputError, match=r"--checkpoint rgb\.pth,thermal\.pth"):
        late_runner(tmp_path, load_from=members[0][0]).test()
    with pytest.raises(InputError, match="does not fit"):
        late_runner(tmp_path, load_from=",".join(members[0][::-1])).test()


def test_a_late_config_trains_to_one_checkpoint(tmp_path):
    scoring = dict(test_evaluator__metric="miss-rate", test_evaluator__setting="far")
    scoring |= dict(model__classes=["person", "bicycle", "car"])
    scoring |= {f"{split}_dataloader__dataset__name": "msrs" for split in ("train", "val", "test")}
    trained = late_runner(tmp_path, **scoring)
    trained.train()
    scores = late_runner(tmp_path, load_from=str(tmp_path / "epoch_1.pth"), **scoring).test()
    assert scores.keys() == {"MR/all", "MR/day", "MR/night"}
    assert scores == trained.test()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda_is_used_with_no_change_to_the_config(tmp_path):
    assert next(runner("demo/middle_tiny", tmp_path).train().parameters()).is_cuda
