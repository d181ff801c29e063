"""Pack our MSRS validation detections for the panel, with the names of their frames and classes.

fusion-heads bench msrs --seeds 0 1 2
python benchmark/late/pack_msrs.py work_dirs/bench/msrs
"""

import argparse
import gzip
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion_heads.data.io.detections import read_detections, save_detections
from fusion_heads.data.manifest import dataset_folder
from fusion_heads.files import replacing
from fusion_heads.late.panel.sets import MSRS_SEEDS, shipped_path
from fusion_heads.metrics import read_labels


def rounded(values: np.ndarray, digits: int) -> np.ndarray:
    return np.reshape([float(f"{value:.{digits}g}") for value in values.ravel()], values.shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work_dir", type=Path, help="has rgb/ and thermal/, each with val.seedN.json")
    args = parser.parse_args()

    labels = read_labels(dataset_folder("msrs") / "val.json")
    for sensor in ("rgb", "thermal"):
        for seed in MSRS_SEEDS:
            detections = read_detections(args.work_dir / sensor / f"val.seed{seed}.json", labels)
            short = replace(
                detections,
                boxes=detections.boxes.round(3),
                scores=rounded(detections.scores, 7),
                posteriors=rounded(detections.posteriors, 7),
                variances=rounded(detections.variances, 4),
                names=replace(labels.names, files={}, split="val"),
            )
            with tempfile.TemporaryDirectory() as folder, replacing(shipped_path(sensor, seed)) as packed:
                save_detections(plain := Path(folder, "detections.json"), short)
                packed.write_bytes(gzip.compress(plain.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
