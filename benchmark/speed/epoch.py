"""One epoch through `mim train`, with our layers and with the stock ones in fp32. The data must be prepared."""

import argparse
import json
import tempfile
from pathlib import Path

from timing import show, whole_command


def epoch(config: str, *options: str) -> tuple[float, float, float]:
    """Seconds of the steps, of the waiting for data within them, and of the whole command."""
    every_step = ["default_hooks.logger.interval=1", "log_processor.window_size=1", "train_cfg.max_epochs=1"]
    no_validation = ["val_cfg=None", "val_dataloader=None", "val_evaluator=None"]
    with tempfile.TemporaryDirectory() as folder:
        command = ["mim", "train", "mmdet", config, "--work-dir", folder]
        whole, _ = whole_command([*command, "--cfg-options", *every_step, *no_validation, *options])
        steps = [
            json.loads(line) for line in next(Path(folder).glob("*/vis_data/scalars.json")).read_text().splitlines()
        ]
    return sum(step["time"] for step in steps), sum(step["data_time"] for step in steps), whole


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config", nargs="?", default="mm_configs/msrs/early_r18.py")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    ours, stock = epoch(args.config), epoch(args.config, "model.layers=stock", "model.precision=fp32")
    case = {"case": Path(args.config).stem, "ours_s": ours[0], "peer": "stock", "peer_s": stock[0]}
    rest = {
        "waiting": round(ours[1] / ours[0], 3),
        "command_s": round(ours[2], 1),
        "peer_command_s": round(stock[2], 1),
    }
    show([case | rest], args.json)
