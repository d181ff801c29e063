"""From a dataset as distributed to its manifests. Nothing is written until every file has been checked."""

import json
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fusion_heads.data.card import Card
from fusion_heads.data.describe import Describer
from fusion_heads.data.frames import Frame, find_splits
from fusion_heads.data.manifest import SPLITS, VERSION, Manifest, load_manifest
from fusion_heads.data.splits import complete, refuse_overlap
from fusion_heads.data.statistics import statistics
from fusion_heads.errors import InputError
from fusion_heads.files import format_header, replacing

Say = Callable[[str], None]
_SHOWN = 10  # dropped labels printed for each split


def prepare(card: Card, source: Path, out: Path, say: Say = print) -> dict[str, Manifest]:
    """Write `out/<split>.json` for each split of `source`. The images stay where they are."""
    source = source.resolve()
    if not source.is_dir():
        raise InputError(f"{source}: no such folder. Give the folder that holds the dataset.")
    found = find_splits(card, source, say)
    for name, frames in found.items():
        if published := card.splits[name].published:
            say(f"Found {len(frames):,} frames for {name}. Published: {published}.")
    splits = complete(card, found, say)
    describe = Describer(card, source, [frame for frames in splits.values() for frame in frames])
    fresh = {name: _manifest(describe, name, splits[name], out) for name in SPLITS if name in splits}

    absent = [name for name in SPLITS if name not in fresh]
    kept = {name: load_manifest(out, name) for name in absent if (out / f"{name}.json").exists()}
    refuse_overlap({name: manifest.coco for name, manifest in (fresh | kept).items()}, out)
    with ExitStack() as stack:
        for manifest in fresh.values():
            stack.enter_context(replacing(manifest.path)).write_text(json.dumps(manifest.coco), encoding="utf-8")

    for manifest in fresh.values():
        _summarise(manifest, say)
    for name in absent:
        say(f"The source has no {name} split" + (f"; the earlier {name}.json stays." if name in kept else "."))
    return fresh


def _manifest(describe: Describer, split: str, frames: list[Frame], out: Path) -> Manifest:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    dropped = []
    for frame in tqdm(frames, f"Checking {split}", unit=" frames", delay=1, mininterval=1, leave=False):
        image, own, lost = describe(frame)
        images.append({"id": len(images) + 1, **image})
        annotations += [{"id": len(annotations) + n, "image_id": len(images), **a} for n, a in enumerate(own, 1)]
        dropped += [line.removeprefix(f"{describe.source}/") for line in lost]
    card = describe.card
    info = {"dataset": card.name, "root": str(describe.source), "modalities": describe.modalities}
    info = format_header("manifest", VERSION) | info | {"options": card.options, "dropped": dropped}
    categories = [{"id": index, "name": name} for index, name in enumerate(card.classes, 1)]
    coco = {"info": info, "categories": categories, "images": images, "annotations": annotations}
    manifest = Manifest(out / f"{split}.json", coco)
    info["statistics"] = statistics(manifest)
    return manifest


def _summarise(manifest: Manifest, say: Say) -> None:
    counts = Counter(0 if row["iscrowd"] else row["category_id"] for row in manifest.coco["annotations"])
    objects = [f"{counts[index]:,} {name}" for index, name in enumerate(manifest.classes, 1)]
    tags = Counter(tag for image in manifest.images for tag in image["tags"])
    tagged = f" ({', '.join(f'{count:,} {tag}' for tag, count in sorted(tags.items()))})" if tags else ""
    ignored = [f"{counts[0]:,} ignored"] if counts[0] else []
    say(f"{manifest.path}: {len(manifest.images):,} frames{tagged}; {', '.join(objects + ignored)}")
    dropped = manifest.coco["info"]["dropped"]
    for line in dropped[:_SHOWN]:
        say(f"  dropped {line}")
    if len(dropped) > _SHOWN:
        say(f"  and {len(dropped) - _SHOWN:,} more; info.dropped in the manifest lists all {len(dropped):,}")
