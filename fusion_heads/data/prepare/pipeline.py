"""From a dataset as distributed to its manifests. Nothing is written until every file has been checked."""

import json
import shutil
import uuid
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fusion_heads.data.manifest import SPLITS, UNLABELLED, VERSION, Manifest, load_manifest
from fusion_heads.data.prepare.card import Card
from fusion_heads.data.prepare.conversion import Describer
from fusion_heads.data.prepare.discovery import Frame, find_splits, find_unlabelled
from fusion_heads.data.prepare.masks import MAX_CLASSES, Masks, find_masks
from fusion_heads.data.prepare.splits import complete, refuse_overlap
from fusion_heads.data.prepare.statistics import statistics
from fusion_heads.data.prepare.tiles import cut_scenes, scene_labels
from fusion_heads.errors import InputError
from fusion_heads.files import format_header, replacing

Say = Callable[[str], None]
_SHOWN = 10  # dropped labels printed for each split


def prepare(card: Card, source: Path, out: Path, say: Say = print, masks: Path | None = None) -> dict[str, Manifest]:
    """Write `out/<split>.json` for each split of `source`. Images stay where they are, unless they are cut."""
    source = source.resolve()
    for folder in (source, masks or source):
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder. Give the folder that holds the dataset.")
    found = find_splits(card, source, say)
    for name, frames in found.items():
        if published := card.splits[name].published:
            say(f"Found {len(frames):,} frames for {name}. Published: {published}.")
    splits = complete(card, found, say)
    mask_files = _masks(card, splits, source, masks, say)
    describe = Describer(card, source, [frame for frames in splits.values() for frame in frames])
    fresh = {name: _manifest(describe, name, splits[name], out) for name in SPLITS if splits.get(name)}

    absent = [name for name in SPLITS if name not in fresh]
    kept = {name: load_manifest(out, name) for name in absent if (out / f"{name}.json").exists()}
    refuse_overlap({name: manifest.coco for name, manifest in (fresh | kept).items()}, out)
    if unlabelled := find_unlabelled(card, source):
        fresh[UNLABELLED] = _manifest(describe, UNLABELLED, unlabelled, out)
    with ExitStack() as undo:
        contents = {}
        for name, scenes in fresh.items():
            if card.cut or mask_files:
                folder = out.resolve() / f"{name}.{uuid.uuid4().hex[:8]}.frames"
                undo.callback(shutil.rmtree, folder, ignore_errors=True)
                own = {frame.name: mask_files[frame.folder] for frame in splits.get(name, []) if mask_files}
                fresh[name] = cut_scenes(scenes, card.cut, own, folder)
            if card.cut:
                contents[fresh[name].labels_path] = scene_labels(scenes)
            fresh[name].coco["info"]["statistics"] = statistics(fresh[name])
            contents[scenes.path] = fresh[name].coco
        with ExitStack() as stack:
            for path, content in contents.items():
                stack.enter_context(replacing(path)).write_text(json.dumps(content), encoding="utf-8")
        undo.pop_all()

    for name, manifest in fresh.items():
        for folder in out.glob(f"{name}.{'[0-9a-f]' * 8}.frames"):  # of the manifest replaced, or of a killed run
            if folder.name != manifest.coco["info"].get("generated") and not source.is_relative_to(folder.resolve()):
                shutil.rmtree(folder)
        _summarise(manifest, say)
    for name in absent:
        say(f"The source has no {name} split" + (f"; the earlier {name}.json stays." if name in kept else "."))
    return fresh


def _masks(card: Card, splits: dict[str, list[Frame]], source: Path, root: Path | None, say: Say) -> dict[str, Masks]:
    """The masks of each split's folder, or nothing. Frames that the card skips with masks leave `splits`."""
    if not (root or card.mask_colours):
        return {}
    if len(card.classes) > MAX_CLASSES:
        raise InputError(f"{card.path}: masks are supported for up to {MAX_CLASSES} classes.")
    folders = {frame.folder for frames in splits.values() for frame in frames}
    found = {
        folder: find_masks(root or source, folder, card.classes, card.mask_colours, bool(root)) for folder in folders
    }
    if not root and not any(found.values()):
        say("Found no masks, so only configs without maps will run. Give their folder as --masks.")
        return {}
    if missing := [folder for folder, masks in found.items() if not masks]:
        raise InputError(f"{root or source}: holds no masks for {min(missing)}. docs/aerial.md gives their layouts.")
    for name, frames in splits.items():
        splits[name] = [frame for frame in frames if frame.name not in card.skip_with_masks]
        for frame in frames:
            if frame.name in card.skip_with_masks:
                say(f"Leaving out {frame.name}: the card lists its mask as unusable.")
    return {folder: masks for folder, masks in found.items() if masks}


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
    info = {"dataset": card.name, "split": split, "root": str(describe.source), "modalities": describe.modalities}
    info = format_header("manifest", VERSION) | info | {"options": card.options, "dropped": dropped}
    categories = [{"id": index, "name": name} for index, name in enumerate(card.classes, 1)]
    coco = {"info": info, "categories": categories, "images": images, "annotations": annotations}
    return Manifest(out / f"{split}.json", coco)


def _summarise(manifest: Manifest, say: Say) -> None:
    counts = Counter(0 if row["iscrowd"] else row["category_id"] for row in manifest.coco["annotations"])
    objects = [f"{counts[index]:,} {name}" for index, name in enumerate(manifest.classes, 1)]
    tags = Counter(tag for image in manifest.images for tag in image["tags"])
    tagged = f" ({', '.join(f'{count:,} {tag}' for tag, count in sorted(tags.items()))})" if tags else ""
    ignored = [f"{counts[0]:,} ignored"] if counts[0] else []
    labels = "no labels" if manifest.path.stem == UNLABELLED else ", ".join(objects + ignored)
    say(f"{manifest.path}: {len(manifest.images):,} frames{tagged}; {labels}")
    dropped = manifest.coco["info"]["dropped"]
    for line in dropped[:_SHOWN]:
        say(f"  dropped {line}")
    if len(dropped) > _SHOWN:
        say(f"  and {len(dropped) - _SHOWN:,} more; info.dropped in the manifest lists all {len(dropped):,}")
