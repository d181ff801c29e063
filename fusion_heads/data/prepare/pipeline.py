"""From a dataset as distributed to its manifests. Nothing is replaced until every file has been checked."""

import shutil
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fusion_heads.data.manifest import SPLITS, UNLABELLED, Manifest, load_manifest
from fusion_heads.data.prepare import output
from fusion_heads.data.prepare.card import Card
from fusion_heads.data.prepare.conversion import Converter
from fusion_heads.data.prepare.discovery import Say, find_splits, find_unlabelled
from fusion_heads.data.prepare.masks import MaskFiles, find_masks
from fusion_heads.data.prepare.splits import Splits, complete, refuse_overlap
from fusion_heads.data.prepare.statistics import statistics
from fusion_heads.data.prepare.tiles import add_masks, cut_scenes, scene_labels
from fusion_heads.errors import InputError

_SHOWN = 10  # dropped labels printed for each split
_MasksBySplit = dict[str, dict[str, MaskFiles]]  # split -> frame name -> the files that hold its masks


def prepare(
    card: Card,
    source: Path,
    out: Path,
    say: Say = print,
    masks: Path | None = None,
    then: Callable[[dict[str, Manifest]], None] | None = None,
) -> dict[str, Manifest]:
    """Write `out/<split>.json` for each split of `source`. Images stay where they are, unless they are cut.

    `then` writes whatever follows from the manifests, before another run can replace them.
    """
    source = source.resolve()
    inputs = [source, masks] if masks else [source]
    for folder in inputs:
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder. Give the folder that holds the dataset.")
    splits = _splits(card, source, say)
    mask_files = _mask_files(card, splits, source, masks, say)
    if mask_files:
        splits = _without_unusable_masks(card, splits, mask_files, say)
    converter = Converter(card, source, [frame for frames in splits.values() for frame in frames], say)
    if unlabelled := find_unlabelled(card, source, say):
        splits[UNLABELLED] = unlabelled
    checked = {
        split: Manifest(out / f"{split}.json", converter.manifest(split, frames, out))
        for split, frames in splits.items()
    }
    labelled = [manifest for split, manifest in checked.items() if split != UNLABELLED]
    refuse_overlap(labelled)
    for split in checked:
        output.check_replaceable(out, split, with_scenes=card.tiling is not None)

    absent = [split for split in SPLITS if split not in checked]
    with output.locked(out, say):
        kept = {split: load_manifest(out, split) for split in absent if (out / f"{split}.json").exists()}
        if kept:
            refuse_overlap([*labelled, *kept.values()])
        written = _write(card, checked, mask_files, out)
        for manifest in written.values():
            output.remove_unused_frames(manifest, inputs)
            _summarise(manifest, say)
        for split in kept:
            say(f"The source has no {split} split; the earlier {split}.json stays.")
        if "test" in absent and "test" not in kept:
            say("The source has no test split.")
        if then:
            then(written)
    return written


def _splits(card: Card, source: Path, say: Say) -> Splits:
    given = find_splits(card, source, say)
    for split, frames in given.items():
        if published := " ".join(card.splits[split].published):
            say(f"Found {len(frames):,} frames for {split}. Published: {published}.")
    splits = complete(card, given, say)
    return {split: splits[split] for split in SPLITS if splits.get(split)}


def _mask_files(card: Card, splits: Splits, source: Path, root: Path | None, say: Say) -> _MasksBySplit:
    """Empty if the dataset has no masks. `root` is the folder that the user gave for them."""
    if not (root or card.mask_colours):
        return {}
    frames = [frame for own in splits.values() for frame in own]
    folders = sorted({frame.folder for frame in frames})
    by_folder = find_masks(root or source, folders, card, bool(root))
    if not root and not by_folder:
        say("Found no masks, so only configs without maps will run. Give their folder as --masks.")
        return {}
    for folder in folders:
        if folder not in by_folder:
            raise InputError(f"{root or source}: holds no masks for {folder}. docs/aerial.md gives their layouts.")
        by_folder[folder].check_names([frame.name for frame in frames if frame.folder == folder])
    if others := by_folder[folders[0]].layers[len(card.classes) :]:
        say(f"These masks are of no class, and are kept as further layers: {', '.join(others)}.")
    return {split: {frame.name: by_folder[frame.folder] for frame in own} for split, own in splits.items()}


def _without_unusable_masks(card: Card, splits: Splits, masks: _MasksBySplit, say: Say) -> Splits:
    usable: Splits = {}
    for split, frames in splits.items():
        lacking = {frame.name for frame in frames if not masks[split][frame.name].has(frame.name)}
        if lacking and card.skip_without_masks and len(lacking) <= len(frames) / 2:
            say(f"Leaving out {len(lacking):,} {split} frame(s) that have no mask, such as {min(lacking)}.")
            frames = [frame for frame in frames if frame.name not in lacking]
        for frame in frames:
            if frame.name in card.skip_with_masks:
                say(f"Leaving out {frame.name}: the card lists its mask as unusable.")
            else:
                usable.setdefault(split, []).append(frame)
    return usable


def _write(card: Card, checked: dict[str, Manifest], masks: _MasksBySplit, out: Path) -> dict[str, Manifest]:
    """Cut frames, pack masks and measure pixels, and then write every manifest. A failure leaves no new file."""
    written = {}
    contents: dict[Path, Any] = {}
    with ExitStack() as undo:
        for split, manifest in checked.items():
            folder = output.new_frames_folder(out, split)
            undo.callback(shutil.rmtree, folder, ignore_errors=True)
            if card.tiling:
                scenes = manifest
                manifest = cut_scenes(scenes, card.tiling, masks.get(split, {}), folder)
                contents[manifest.labels_path] = scene_labels(scenes)
            elif split in masks:
                manifest = add_masks(manifest, masks[split], folder)
            manifest.coco["info"]["statistics"] = statistics(manifest)
            contents[manifest.path] = manifest.coco
            written[split] = manifest
        output.write_together(contents)
        undo.pop_all()
    return written


def _summarise(manifest: Manifest, say: Say) -> None:
    annotations = manifest.coco["annotations"]
    counts = Counter(row["category_id"] for row in annotations if not row["iscrowd"])
    objects = [f"{counts[category]:,} {name}" for category, name in enumerate(manifest.classes, 1)]
    if ignored := len(annotations) - counts.total():
        objects.append(f"{ignored:,} ignored")
    frames = f"{len(manifest.images):,} frames"
    if tags := Counter(tag for image in manifest.images for tag in image["tags"]):
        frames += f" ({', '.join(f'{count:,} {tag}' for tag, count in sorted(tags.items()))})"
    say(f"{manifest.path}: {frames}; {'no labels' if manifest.split == UNLABELLED else ', '.join(objects)}")
    dropped = manifest.coco["info"]["dropped"]
    for line in dropped[:_SHOWN]:
        say(f"  dropped {line}")
    if len(dropped) > _SHOWN:
        say(f"  and {len(dropped) - _SHOWN:,} more; info.dropped in the manifest lists all {len(dropped):,}")
