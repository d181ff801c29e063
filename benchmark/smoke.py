"""Train and test every paper-size config for a few steps, on generated trees of each layout, on CUDA if there is one.

Weights are random, so the scores mean nothing and are not kept.
"""

import argparse
import math
import sys
import tempfile
from pathlib import Path

import torch

from fusion_heads import shipped
from fusion_heads.data.io.detections import read_detections
from fusion_heads.data.manifest import SPLITS
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.tiling import Tiling
from fusion_heads.models.configs import read_config
from fusion_heads.study.jobs.runners import environment, quiet_runner
from fusion_heads.study.records import write_tables

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from trees import TREES

STEPS = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cards", nargs="+", choices=list(TREES), default=["dota", "kaist", "flir-v1", "flir-aligned"])
    parser.add_argument("--out", type=Path, default=Path("benchmark/smoke.json"))
    args = parser.parse_args()
    full = torch.cuda.is_available()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.cards:
            folder, card = Path(scratch, name), load_card(name)
            TREES[name](folder / "source")
            if card.tiling and not full:
                card = load_card(name, tiling=Tiling(160))
            prepare(card, folder / "source", folder, say=len)
            for path in sorted((shipped.ROOT / "mm_configs" / name).glob("*_r50.py")):
                if "detr" in path.stem:
                    continue
                rows.append([f"{name}/{path.stem}", *run(path, folder, full)])
                print(*rows[-1], sep="  ", flush=True)
    size = "at full size" if full else "on frames of 160 pixels, with 32 RoIs"
    about = f"{STEPS} training steps from random weights and then a test, {size}."
    table = {"about": about, "columns": ["config", "device", "precision", "last loss", "detections"], "rows": rows}
    write_tables(args.out, "Paper-size configs, a few steps each", True, [table], {})


def run(path: Path, data: Path, full: bool) -> list:
    options = {f"{split}_dataloader.dataset.data_root": str(data) for split in SPLITS}
    options |= {"model.backbone.init_cfg": None, "load_from": None, "default_hooks.checkpoint": None}
    options |= {"val_cfg": None, "val_dataloader": None, "val_evaluator": None, "train_cfg.max_epochs": 1}
    del options["val_dataloader.dataset.data_root"]
    options |= {"train_dataloader.batch_size": 1, "train_dataloader.dataset.indices": STEPS}
    options |= {"test_evaluator.out": str(data / "detections.json"), "model.test_cfg.rcnn.score_thr": 0.001}
    if not full:
        options |= {"model.train_cfg.rcnn.sampler.num": 32, "model.test_cfg.rpn.max_per_img": 32}
    cfg = read_config(path, options)
    for step in (*cfg.train_dataloader.dataset.pipeline, *cfg.test_dataloader.dataset.pipeline):
        if not full and step.type == "Registered" and step.transforms[0].type == "Resize":
            step.transforms[0].scale = (160, 160)
    with quiet_runner(cfg, data / path.stem) as runner:
        runner.train()
        loss = float(runner.message_hub.get_scalar("train/loss").current())
        runner.test()
        about, steps = environment(runner), runner.iter
    detections = read_detections(data / "detections.json")
    if steps != STEPS or not math.isfinite(loss) or not len(detections):
        raise SystemExit(f"{path}: {steps} steps, a loss of {loss} and {len(detections)} detections.")
    return [about["device"], about["precision"], round(loss, 2), len(detections)]


if __name__ == "__main__":
    main()
