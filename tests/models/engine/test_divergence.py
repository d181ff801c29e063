import os
import subprocess
import sys

import pytest
import torch
from detectors import CONFIGS, runner
from mmengine.hooks import Hook

from fusion_heads.errors import InputError

pytestmark = pytest.mark.usefixtures("data_root")


class Spoil(Hook):
    """Multiplies the loss or the gradient of one step, counted from 1, by NaN. An epoch has two steps."""

    def __init__(self, step, what):
        self.step, self.what = step, what

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.iter + 1 != self.step:
            return
        layer = runner.detector.roi_head.bbox_head.fc_cls
        if self.what == "loss":
            self.handle = layer.register_forward_hook(lambda module, args, scores: scores * torch.nan)
        else:
            self.handle = layer.weight.register_hook(lambda gradient: gradient * torch.nan)

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        if runner.iter + 1 == self.step:
            self.handle.remove()


def spoiled(folder, step, what, **options):
    run = runner(
        "demo/rgb_tiny", folder, train_cfg__max_epochs=3, default_hooks__checkpoint__max_keep_ckpts=1, **options
    )
    run.register_hook(Spoil(step, what))
    return run


def assert_only_good_checkpoint(folder, name):
    assert [path.name for path in folder.glob("*.pth")] == [name]
    assert all(
        tensor.isfinite().all() for tensor in torch.load(folder / name, weights_only=True)["state_dict"].values()
    )


def test_a_non_finite_loss_stops_the_run_at_once_and_keeps_the_last_checkpoint(tmp_path):
    run = spoiled(tmp_path, 3, "loss")
    with pytest.raises(InputError, match=r"diverged in epoch 2: the loss of step 3 is not finite\. .*epoch_1\.pth"):
        run.train()
    assert run.iter == 2
    assert_only_good_checkpoint(tmp_path, "epoch_1.pth")


@pytest.mark.parametrize(
    ("hook", "step", "kept"), [({}, 4, "epoch_1.pth"), (dict(by_epoch=False, interval=1), 3, "iter_2.pth")]
)
def test_weights_spoiled_just_before_a_checkpoint_are_not_saved(tmp_path, hook, step, kept):
    options = {f"default_hooks__checkpoint__{key}": value for key, value in hook.items()}
    with pytest.raises(InputError, match="the weights are not finite"):
        spoiled(tmp_path, step, "gradient", **options).train()
    assert_only_good_checkpoint(tmp_path, kept)


@pytest.mark.skipif(torch.__version__ < "2.3", reason="this torch has no loss scaler for a CPU")
def test_a_step_that_the_fp16_scaler_skips_is_no_divergence(tmp_path):
    spoiled(tmp_path, 2, "gradient", model__precision="fp16").train()
    assert_only_good_checkpoint(tmp_path, "epoch_3.pth")


SECOND_PROCESS_DIVERGES = """
import sys, torch
from mmengine.config import Config
from mmengine.dist import get_rank
from mmengine.hooks import Hook
from fusion_heads.errors import InputError
from fusion_heads.models.engine.runner import FusionRunner

class Spoil(Hook):
    priority = "HIGH"
    def after_train_iter(self, runner, **step):
        if get_rank() == 1 and runner.epoch == 1:
            runner.message_hub.update_scalar("train/loss", float("nan"))

cfg = Config.fromfile(sys.argv[1])
cfg.update(launcher="pytorch", work_dir=sys.argv[2], log_level="ERROR")
runner = FusionRunner.from_cfg(cfg)
runner.register_hook(Spoil())
try:
    runner.train()
except InputError as error:
    open(f"{sys.argv[2]}/error{get_rank()}.txt", "w").write(str(error))
"""


def test_every_process_stops_when_one_diverges(tmp_path):
    (tmp_path / "train.py").write_text(SECOND_PROCESS_DIVERGES)
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launch, "--nproc-per-node=2", tmp_path / "train.py", CONFIGS / "demo/rgb_tiny.py", tmp_path]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-4000:]
    for rank in (0, 1):
        assert "the loss of step 2 is not finite" in (tmp_path / f"error{rank}.txt").read_text()
    assert_only_good_checkpoint(tmp_path, "epoch_1.pth")
