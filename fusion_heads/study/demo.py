"""The demo: generated scenes, every strategy, a table and pictures."""

from dataclasses import replace
from pathlib import Path

from fusion_heads import shipped
from fusion_heads.data.card import load_card
from fusion_heads.data.manifest import load_manifest
from fusion_heads.data.prepare import prepare
from fusion_heads.data.scenes import write_scenes
from fusion_heads.study.bench import bench
from fusion_heads.study.definition import load_study
from fusion_heads.study.pictures import draw_comparison
from fusion_heads.study.report import write_report

FRAMES = {"train": 400, "val": 100, "test": 100}
PICTURED_ROWS = ("rgb", "thermal", "early", "middle", "late-bayes")


def demo(out: Path) -> None:
    print("The demo's data is generated. Its scores show the tool at work and say nothing about real sensors.")
    write_scenes(out / "scenes", FRAMES)
    prepare(load_card(str(shipped.CARDS / "demo.yaml")), out / "scenes", out / "data" / "demo")
    study = replace(load_study(str(shipped.STUDIES / "demo.yaml")), data_root=out / "data" / "demo")
    first, *_ = bench(study, out / "records", out / "runs")

    manifest = load_manifest(out / "data" / "demo", "val")
    rows = {row.name: first.detections(row, "val") for row in study.rows if row.name in PICTURED_ROWS}
    for image in manifest.images[:4]:
        draw_comparison(out / "pictures" / f"{image['name']}.png", manifest, image, rows, "Generated data")
    print(write_report(out / "records", out / "demo.md"))
    print(f"Table: {out / 'demo.md'}\nPictures: {out / 'pictures'}")
