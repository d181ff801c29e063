"""Loading one training batch in one process, beside the training step that it feeds. The data must be prepared."""

import argparse
import itertools
import tempfile
from pathlib import Path

from timing import show, side_by_side

from fusion_heads.models.configs import read_config
from fusion_heads.study.jobs.runners import quiet_runner


def compare(config: str, repeats: int) -> dict:
    cfg = read_config(config, {"model.backbone.init_cfg": None, "load_from": None, "train_dataloader.num_workers": 0})
    cfg.optim_wrapper.optimizer.lr = 1e-5  # as during warm-up
    with tempfile.TemporaryDirectory() as folder, quiet_runner(cfg, Path(folder)) as runner:
        batches, loaded = itertools.chain.from_iterable(itertools.repeat(runner.train_dataloader)), []
        wrapper, model = runner.build_optim_wrapper(runner.optim_wrapper), runner.model.train()
        return side_by_side(
            "/".join(Path(config).with_suffix("").parts[-2:]),
            lambda: loaded.append(next(batches)),
            "step",
            lambda: model.train_step(loaded.pop(), wrapper),
            repeats,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configs", nargs="*", default=["mm_configs/msrs/early_r18.py"])
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    show([compare(config, args.repeats) for config in args.configs], args.json)
