"""Every command on a small and a large generated input, start-up included, one run each.

The detector is the demo's tiny one, so that the time around the model shows.
"""

import argparse
import json
import os
import shlex
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from timing import whole_command

from fusion_heads import shipped
from fusion_heads.data.io.detections import write_detections
from fusion_heads.data.synthetic.detections import SimulatedDetector, simulate
from fusion_heads.data.synthetic.scenes import write_scenes
from fusion_heads.structures.boxes import to_xywh
from fusion_heads.visualization.panels import write_picture

# Frames and classes of the saved detections, the side of the mask, and the frames in each split of the scenes.
SIZES = {"small": (200, 1, 512, 20), "large": (20_000, 20, 4096, 400)}
STUDY = """
cfg_options: {train_cfg.max_epochs: 1}
rows:
  rgb: {config: mm_configs/demo/rgb_tiny.py}
  thermal: {config: mm_configs/demo/thermal_tiny.py}
  late: {rule: blend, sources: [rgb, thermal]}
"""
CONFIG = shlex.quote(str(shipped.ROOT / "mm_configs/demo/early_tiny.py"))
MODEL = f"{CONFIG} trained/epoch_1.pth"
# In each group, a command may need what an earlier one wrote.
GROUPS = {
    "files": {
        "--help": "fusion-heads --help",
        "configs": "fusion-heads configs --out copied",
        "check-rule": "fusion-heads check-rule blend",
        "fuse": "fusion-heads fuse a.json b.json --out fused.json",
        "eval, miss rate": "fusion-heads eval labels.json fused.json --metric miss-rate",
        "eval, coco": "fusion-heads eval labels.json fused.json --metric coco",
        "eval --against": "fusion-heads eval labels.json fused.json --metric coco --against a.json",
        "calibrate": "fusion-heads calibrate labels.json a.json b.json --out calibration.json",
        "rank, generated sets": "fusion-heads rank",
        "task2": "fusion-heads task2 labels.json fused.json --out task2",
        "probmap": "fusion-heads probmap mask.png --method neighbourhood --out map.png",
    },
    "models": {
        "prepare": "fusion-heads prepare demo scenes",
        "mim train": f"mim train mmdet {CONFIG} --work-dir trained --cfg-options train_cfg.max_epochs=1",
        "mim test": f"mim test mmdet {CONFIG} --checkpoint trained/epoch_1.pth",
        "predict": f"fusion-heads predict {MODEL} --input rgb=scenes/val/vi --input thermal=scenes/val/ir --out boxes",
        "browse": f"fusion-heads browse {CONFIG} --out seen",
        "sweep": f"fusion-heads sweep {MODEL}",
        "bench": "fusion-heads bench study.yaml",
        "bench, all recorded": "fusion-heads bench study.yaml",
        "report": "fusion-heads report",
    },
}


def write_inputs(folder: Path, frames: int, classes: int, side: int, scenes: int) -> None:
    objects, sources = simulate(frames, [SimulatedDetector()] * 2, seed=3, classes=classes)
    names = np.char.add("P", objects.images.astype(str))
    for file, source in zip(("a.json", "b.json"), sources, strict=True):
        write_detections(folder / file, replace(source, image=names[source.image]))
    rows = zip(names[objects.frame].tolist(), objects.labels.tolist(), to_xywh(objects.boxes).tolist(), strict=True)
    labels = {
        "images": [{"id": name} for name in names.tolist()],
        "categories": [{"id": key, "name": name} for key, name in objects.classes.items()],
        "annotations": [{"image_id": image, "category_id": label, "bbox": box} for image, label, box in rows],
    }
    (folder / "labels.json").write_text(json.dumps(labels))
    cells = np.random.default_rng(0).random((side // 16, side // 16)) < 0.02
    write_picture(folder / "mask.png", np.kron(cells, np.full((16, 16), 255)).astype(np.uint8))
    write_scenes(folder / "scenes", {"train": scenes, "val": scenes, "test": scenes})
    (folder / "study.yaml").write_text(STUDY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--groups", nargs="+", choices=list(GROUPS), default=list(GROUPS))
    commands = {name: line for group in parser.parse_args().groups for name, line in GROUPS[group].items()}
    os.environ.pop("FUSION_HEADS_DATA", None)  # or prepare would write among the user's data
    for size, amounts in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            write_inputs(Path(folder), *amounts)
            for name, line in commands.items():
                seconds, _ = whole_command(shlex.split(line), Path(folder))
                print(f"{name:20} {size:6} {seconds:7.2f} s", flush=True)


if __name__ == "__main__":
    main()
