"""The demo: generated scenes, every strategy, a table and pictures."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion_heads import shipped
from fusion_heads.data.manifest import Image, Manifest, load_manifest
from fusion_heads.data.prepare.card import load_card
from fusion_heads.data.prepare.pipeline import prepare
from fusion_heads.data.synthetic.scenes import write_scenes
from fusion_heads.structures.detections import Detections
from fusion_heads.study.bench import bench
from fusion_heads.study.report import write_report
from fusion_heads.study.spec import load_study
from fusion_heads.visualization.panels import detection_marks, draw_panels, write_picture

FRAMES = {"train": 400, "val": 100, "test": 100}
PICTURED_ROWS = ("rgb", "thermal", "early", "middle", "late-bayes")


def demo(out: Path) -> None:
    print("The demo's data is generated. Its scores show the tool at work and say nothing about real sensors.")
    write_scenes(out / "scenes", FRAMES)
    prepare(load_card(str(shipped.CARDS / "demo.yaml")), out / "scenes", out / "data" / "demo")
    study = replace(load_study(str(shipped.STUDIES / "demo.yaml")), data_root=out / "data" / "demo")
    rows = bench(study, out / "records", out / "runs")

    manifest = load_manifest(out / "data" / "demo", "val")
    truth = rows["rgb"].truth("val")
    shown = {"labels": Detections(truth.images[truth.frame], truth.boxes, np.ones(len(truth.frame)), truth.labels)}
    shown |= {name: rows[name].detections("val") for name in PICTURED_ROWS}
    for image in manifest.images[:4]:
        write_picture(out / "pictures" / f"{image['name']}.png", _comparison(manifest, image, shown))
    print(write_report(out / "records", out / "demo.md"))
    print(f"Table: {out / 'demo.md'}\nPictures: {out / 'pictures'}")


def _comparison(manifest: Manifest, image: Image, shown: dict[str, Detections]) -> np.ndarray:
    """Each row's boxes on every modality of one frame, two rows to a line."""
    pictures = []
    for row, detections in shown.items():
        panels = {f"{row}, on generated {name}": manifest.read(image, name) for name in manifest.modalities}
        pictures.append(
            draw_panels(panels, detection_marks(detections[detections.image == image["id"]], manifest.classes, 0.5))
        )
    return np.vstack([np.hstack(pictures[start : start + 2]) for start in range(0, len(pictures), 2)])
