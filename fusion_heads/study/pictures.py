"""Pictures that put each strategy's detections on one frame, side by side."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from fusion_heads.data.boxes import to_xywh
from fusion_heads.data.detections import Detections
from fusion_heads.data.manifest import Manifest
from fusion_heads.files import replacing

THRESHOLD = 0.5


def draw_comparison(
    path: Path, manifest: Manifest, image: dict[str, Any], rows: dict[str, Detections], title: str
) -> None:
    """A column for the labels and for each of `rows`, and a row of panels for each modality."""
    boxes = [label for label in manifest.coco["annotations"] if label["image_id"] == image["id"]]
    columns = {"labels": [(label["bbox"], label["category_id"], "") for label in boxes]}
    for name, table in rows.items():
        found = table[(table.image == image["id"]) & (table.scores >= THRESHOLD)]
        sized = to_xywh(found.boxes)
        columns[name] = [(b, k, f" {s:.2f}") for b, k, s in zip(sized, found.labels, found.scores, strict=True)]

    figure = Figure(figsize=(2.4 * len(columns), 1.9 * len(manifest.modalities) + 0.5), layout="constrained")
    figure.suptitle(f"{title}: frame {image['name']}, scores of {THRESHOLD} and up", parse_math=False)
    grid = figure.subplots(len(manifest.modalities), len(columns), squeeze=False)
    for panels, modality in zip(grid, manifest.modalities, strict=True):
        pixels = manifest.read(image, modality)
        panels[0].set_ylabel(modality, parse_math=False)
        for panel, top, (name, marks) in zip(panels, grid[0], columns.items(), strict=True):
            top.set_title(name, parse_math=False)
            panel.imshow(pixels[..., ::-1] if pixels.shape[2] == 3 else pixels[..., 0], cmap="gray")
            panel.set(xticks=[], yticks=[])
            for (x, y, w, h), category, score in marks:
                colour = f"C{category}"
                panel.add_patch(Rectangle((x - 0.5, y - 0.5), w, h, fill=False, edgecolor=colour, linewidth=1.5))
                text = manifest.classes[category - 1] + score
                panel.text(x, y - 2, text, color="white", fontsize=7, parse_math=False, clip_on=True)
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=90)
