"""A study that is interrupted, fails in part, or runs side by side."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

from fusion_heads.cli.main import main
from fusion_heads.study.jobs.processes import environments
from fusion_heads.study.jobs.runners import TrainingTimeHook

OWN_NECK = """
import os
from mmdet.models import FPN
from mmdet.registry import MODELS

MODELS.register_module("OwnNeck", module=FPN)
MODELS.register_module("DeadlyNeck", module=lambda **neck: os._exit(7))
"""
KILLER = """
import os, sys
sys.path.append(sys.argv[2])
from in_process import InProcess
from fusion_heads.cli.main import main
from fusion_heads.study import bench
bench.Processes = InProcess
sync = os.fsync
os.fsync = lambda file: os.kill(os.getpid(), 9) if sys.argv[1] in os.readlink(f"/proc/self/fd/{file}") else sync(file)
main(["bench", "mine.yaml"])
"""
TWO_EPOCHS = {"train_cfg.max_epochs": 2}


def test_an_interrupted_run_goes_on_from_its_last_epoch(bench, monkeypatch):
    epochs = []

    def after_train_iter(hook, runner, **batch):
        epochs.append(runner.epoch + 1)
        if len(epochs) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(TrainingTimeHook, "after_train_iter", after_train_iter)
    bench(rows=["rgb"], status=130, **TWO_EPOCHS)
    assert not bench.records()
    bench(rows=["rgb"], **TWO_EPOCHS)
    assert epochs == [1, 1, 2, 2, 2]


def test_a_failed_row_stops_only_the_rows_that_need_it(bench, capsys):
    good = bench.rows["rgb"]
    bench.rows["rgb"] = good | {"cfg_options": {"model.neck.type": "Missing"}}
    bench.rows["tuned"] = good | {"start": "rgb"}
    assert bench(status=1) == ["rgb", "thermal"]
    assert "These rows failed: rgb, seed 0; a|b" in capsys.readouterr().err
    assert list(bench.records()) == [("thermal", 0)]
    assert main(["report"]) == 0
    assert Path("RESULTS.md").read_text().count("**Failed: ") == 3
    bench.rows["rgb"] = good
    assert bench() == ["rgb", "tuned"]
    assert main(["report"]) == 0
    assert "Failed" not in Path("RESULTS.md").read_text()


@pytest.mark.parametrize("name", ["epoch_1.pth", "val-", "rgb.seed0.json"])
def test_a_full_disk_stops_the_study_and_spoils_nothing(bench, monkeypatch, capsys, name):
    sync = os.fsync

    def full(descriptor):
        if name in Path(f"/proc/self/fd/{descriptor}").resolve().name:
            raise OSError(errno.ENOSPC, "No space left on device")
        sync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert bench(status=1) == ["rgb"]
    message = capsys.readouterr().err.splitlines()[-1]
    assert name in message and "No space left on device. Make room" in message
    assert not [path for pattern in ("*.partial", "*.failed") for path in Path().rglob(pattern)]
    assert bench() == (["rgb", "thermal"] if name == "epoch_1.pth" else ["thermal"])


def test_a_bench_killed_while_it_trains_predicts_and_records_ends_as_one_left_alone(bench, pytestconfig):
    bench("--records", "calm", "--work-dir", "calm_work", rows=["rgb"], **TWO_EPOCHS)
    for moment in ("epoch_2.pth", ".val-", ".rgb.seed0.json"):
        command = [sys.executable, "-c", KILLER, moment, pytestconfig.rootpath / "tests"]
        assert subprocess.run(command, capture_output=True).returncode == -9
        assert not bench.records()
    assert bench(rows=["rgb"], **TWO_EPOCHS) == []
    assert sorted(path.name for path in Path("benchmark/records/mine").iterdir()) == ["rgb.seed0.json", "study.json"]
    calm, killed = (Path(folder, "mine/rgb/val.seed0.json").read_text() for folder in ("calm_work", "work_dirs/bench"))
    assert len(json.loads(calm)["detections"]) and calm == killed


def test_jobs_run_in_processes_of_their_own_and_a_dead_one_is_reported(bench, real_processes, monkeypatch, capfd):
    Path("own_neck.py").write_text(OWN_NECK)
    monkeypatch.syspath_prepend(Path.cwd())
    own = {"custom_imports.imports": ["fusion_heads.models", "own_neck"], "model.neck.type": "OwnNeck"}
    bench.rows["dies"] = bench.rows["rgb"] | {"cfg_options": {"model.neck.type": "DeadlyNeck"}}
    Path("benchmark/records").mkdir(parents=True)
    Path("benchmark/records/.published").touch()
    assert bench("--jobs", "2", status=1, **own) == []  # nothing in this process
    assert (len(bench.records("results/records")), bench.records()) == (3, {})
    assert "dies, seed 0: FAILED. Its process ended with status 7" in capfd.readouterr().err


def test_a_job_ends_when_its_bench_is_killed(bench):
    bench.write(["rgb"], **{"train_cfg.max_epochs": 9999})
    process = subprocess.Popen(
        [Path(sys.executable).with_name("fusion-heads"), "bench", "mine.yaml"], stderr=subprocess.PIPE
    )
    while process.poll() is None and not any(Path("work_dirs").rglob("epoch_*.pth")):
        time.sleep(0.05)
    process.kill()
    process.communicate(timeout=30)  # returns once every process that shares its error stream has ended
    assert process.returncode == -signal.SIGKILL


def test_each_process_has_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert [environment["CUDA_VISIBLE_DEVICES"] for environment in environments(None)] == ["3", "5"]
