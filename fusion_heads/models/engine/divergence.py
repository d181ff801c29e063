"""Stopping a run that has diverged, before its checkpoints push the good ones out."""

import math
from typing import Any

import torch
from mmengine.dist import all_reduce, is_distributed
from mmengine.hooks import CheckpointHook, Hook

from fusion_heads.errors import InputError

_STEPS_PER_VOTE = 50


class DivergenceHook(Hook):
    """Looks at the loss of every step, and at the weights before each checkpoint.

    The loss is the one that MMEngine has already read for its log, so a GPU is not waited for again. It is unscaled:
    a step that the fp16 scaler skips for its gradients has a finite loss, and passes. Several processes must stop
    together, so they compare notes every few steps and before each checkpoint.
    """

    def __init__(self) -> None:
        self._first_bad_step = math.inf

    def after_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        loss = runner.message_hub.log_scalars.get("train/loss")
        if loss is not None and not math.isfinite(loss.current()):
            self._first_bad_step = min(self._first_bad_step, runner.iter + 1)
        if self._checkpoint_follows(runner):
            self._check(runner, weights_too=True)
        elif not is_distributed() or self.every_n_train_iters(runner, _STEPS_PER_VOTE):
            self._check(runner, weights_too=False)

    def _checkpoint_follows(self, runner: Any) -> bool:
        if self.is_last_train_iter(runner):
            return True
        hooks = [hook for hook in runner.hooks if isinstance(hook, CheckpointHook) and not hook.by_epoch]
        return any(self.every_n_train_iters(runner, hook.interval, hook.save_begin) for hook in hooks)

    def after_train_epoch(self, runner: Any) -> None:
        self._check(runner, weights_too=True)

    def _check(self, runner: Any, weights_too: bool) -> None:
        step, bad_weights = self._first_bad_step, weights_too and not _is_finite(runner.model)
        if is_distributed():
            notes = torch.tensor([step, -float(bad_weights)], dtype=torch.float64)
            all_reduce(notes, op="min")
            step, bad_weights = notes[0].item(), notes[1].item() < 0
        if math.isinf(step) and not bad_weights:
            return
        cause = "the weights are" if math.isinf(step) else f"the loss of step {step:.0f} is"
        newest = runner.checkpoint_folder.newest()
        kept = f"{newest} is from before that, and is kept." if newest else "No checkpoint was written."
        raise InputError(
            f"{runner.cfg.filename or 'The run'}: training diverged in epoch {runner.epoch + 1}: {cause} not finite. "
            f"{kept} Lower optim_wrapper.optimizer.lr, or set optim_wrapper.clip_grad.max_norm."
        )


def _is_finite(model: torch.nn.Module) -> bool:
    tensors = [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]
    return bool(torch.stack([tensor.isfinite().all() for tensor in tensors]).all())
