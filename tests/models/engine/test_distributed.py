"""Several processes on the CPU, through `mim` and MMEngine's own launchers."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from detectors import CONFIGS, config
from tables import assert_same_rows, rows_of

from fusion_heads.late import read_detections
from fusion_heads.study.jobs.runners import config_for_test, run_test

pytestmark = pytest.mark.usefixtures("data_root")
MIM = str(Path(sys.executable).with_name("mim"))
SRUN = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do
  case $1 in -p) shift;; --ntasks=*) export SLURM_NTASKS=${1#*=};; esac
  shift
done
export SLURM_NODELIST=node
SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
SLURM_PROCID=0 SLURM_LOCALID=0 "$@" && wait $!
"""


@pytest.mark.parametrize(("name", "launcher"), [("early", "pytorch"), ("middle", "slurm"), ("late", "pytorch")])
def test_two_processes_train_and_score_each_frame_once(name, launcher, tmp_path, monkeypatch):
    """The validation split has five frames, so one process gets a padding frame."""
    for program, text in (("srun", SRUN), ("scontrol", "#!/bin/sh\necho 127.0.0.1\n")):
        (tmp_path / program).write_text(text)
        (tmp_path / program).chmod(0o755)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = ["train_cfg.max_epochs=2", "train_cfg.val_interval=2", f"val_evaluator.out={tmp_path / 'two.json'}"]
    options += ["val_dataloader.batch_size=1", "model.precision=fp32"]
    command = [MIM, "train", "mmdet", CONFIGS / f"demo/{name}_tiny.py", "--launcher", launcher, "--gpus", "2"]
    command += ["--port", str(port), "--gpus-per-node", "2", "--partition", "any", "--work-dir", tmp_path]
    environment = os.environ | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": "1",
    }
    done = subprocess.run(
        [*command, "--cfg-options", *options], env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    checkpoint = tmp_path / "epoch_2.pth"
    assert torch.load(checkpoint, weights_only=True)["meta"]["iter"] == 2  # eight frames, four in each process's batch

    monkeypatch.setattr("mmengine.runner.runner.get_device", lambda: "cpu")
    cfg = config(f"demo/{name}_tiny", val_dataloader__batch_size=1, model__precision="fp32")
    scores = run_test(config_for_test(cfg, str(checkpoint), "val"), tmp_path / "one", tmp_path / "one.json")
    assert f"AP50: {scores['AP50']:.4f}" in done.stdout
    two, one = (read_detections(tmp_path / f"{count}.json") for count in ("two", "one"))
    assert len(one) > 20
    assert two.seen.tolist() == [1, 2, 3, 4, 5]
    assert_same_rows(two, rows_of(one), 1e-3)
