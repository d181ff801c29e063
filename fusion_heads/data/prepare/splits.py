"""Holding out splits that a source lacks, and refusing splits that share a frame."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fusion_heads.data.manifest import Manifest
from fusion_heads.data.manifest_schema import Image
from fusion_heads.data.prepare.card import UNSPLIT, Card
from fusion_heads.data.prepare.discovery import Frame, Say, matches
from fusion_heads.errors import InputError
from fusion_heads.files import file_digest

ONE_IN = 6  # of the videos, or of the runs of consecutive frames, is held out
Splits = dict[str, list[Frame]]
_Alike = list[tuple[Manifest, Image]]  # frames that may be the same, in the order of their splits


def tags_of(card: Card, name: str) -> list[str]:
    return [tag for tag, globs in card.tags.items() if matches(name, globs)]


def videos_of(card: Card, frames: list[Frame]) -> dict[str, str]:
    """Frame name -> video, where the card's `video` matches: its match or, if that joins no frames, its first group."""
    if card.video is None:
        return {}
    matched = {frame.name: match for frame in frames if (match := card.video.search(frame.name))}
    videos = {name: match[0] for name, match in matched.items()}
    if card.video.groups and len(set(videos.values())) == len(videos):
        videos = {name: match[1] for name, match in matched.items()}
    return {name: video for name, video in videos.items() if video}


def complete(card: Card, splits: Splits, say: Say) -> Splits:
    """Take a test split from a source that has no splits, and a validation split from a training split."""
    splits = dict(splits)
    videos = videos_of(card, [frame for frames in splits.values() for frame in frames])
    is_unsplit = UNSPLIT in splits
    if is_unsplit:
        splits["train"] = splits.pop(UNSPLIT)
    if card.test_from_val and "test" not in splits and len(splits.get("val", [])) > 1:
        chosen = {frame.name for frame in splits["val"][:: -card.test_from_val]}
        splits["val"], splits["test"] = _divided(splits["val"], chosen)
        say(f"One in {card.test_from_val} validation frames, {len(chosen):,} in all, becomes the test split.")
    for name in ["test", "val"] if is_unsplit else ["val"]:
        if name in splits or "train" not in splits or not card.hold_out:
            continue
        frames = splits["train"]
        run_length = card.run_length
        if is_unsplit:
            run_length = min(run_length, max(1, len(frames) // ONE_IN))
        held, how = _held_out(card, frames, videos, run_length)
        if held:
            splits["train"], splits[name] = _divided(frames, held)
            say(f"Holding out {len(held):,} frames, {how}, to make a {name} split.")
    return splits


def _divided(frames: list[Frame], chosen: set[str]) -> tuple[list[Frame], list[Frame]]:
    return [frame for frame in frames if frame.name not in chosen], [frame for frame in frames if frame.name in chosen]


def _held_out(card: Card, frames: list[Frame], videos: dict[str, str], run_length: int) -> tuple[set[str], str]:
    """The names of the frames to hold out, and how they were chosen."""
    runs = _held_runs(frames, run_length)
    if card.video is None:
        return runs, f"in runs of {run_length}"
    members: dict[str, list[str]] = defaultdict(list)
    for frame in frames:
        if frame.name not in videos:
            raise InputError(
                f"{card.path}: video ({card.video.pattern}) does not match the frame {frame.name}, so whole videos "
                "cannot be held out. Correct it, or remove it to hold out runs of consecutive frames."
            )
        members[videos[frame.name].casefold()].append(frame.name)
    lone_frames = sum(len(names) == 1 for names in members.values())
    if runs and lone_frames > len(frames) / 2:
        return runs, f"in runs of {run_length}, because the card's video puts most frames in a video of their own"
    return _held_videos(card, members.values()), "as whole videos"


def _held_runs(frames: list[Frame], length: int) -> set[str]:
    """Neighbouring frames share a scene, so they go together."""
    if len(frames) < length * ONE_IN:
        return set()
    return {frame.name for index, frame in enumerate(frames) if index // length % ONE_IN == ONE_IN // 2}


def _held_videos(card: Card, videos: Iterable[list[str]]) -> set[str]:
    """Some of the videos of each kind, such as day and night, that has more than one."""
    kinds = defaultdict(list)
    for names in videos:
        kinds[tuple(tags_of(card, names[0]))].append(names)
    held: set[str] = set()
    for kind in kinds.values():
        if len(kind) > 1:
            middle = min(len(kind), ONE_IN) // 2
            held.update(*kind[middle::ONE_IN])
    return held


def refuse_overlap(manifests: Iterable[Manifest]) -> None:
    """Files are compared by size, then by a sample, then whole, and only while they still match across splits."""
    groups: dict[Any, _Alike] = defaultdict(list)
    for manifest in manifests:
        for image in manifest.images:
            groups[tuple(image["bytes"].values())].append((manifest, image))
    for fingerprint in (_middle, file_digest):
        suspects = _across_splits(groups.values())
        groups = defaultdict(list)
        for number, group in enumerate(suspects):
            for manifest, image in group:
                paths = _paths(manifest, image)
                if all(path.is_file() for path in paths):  # those of an earlier manifest may be gone
                    groups[(number, *map(fingerprint, paths))].append((manifest, image))
    for (first, first_image), *_, (last, last_image) in _across_splits(groups.values()):
        raise InputError(
            f"{_paths(last, last_image)[0]} ({last.split}) is the same frame as {_paths(first, first_image)[0]} "
            f"({first.split}). Splits must not overlap: remove one copy, or delete {last.path} if it is left from "
            "another source."
        )


def _across_splits(groups: Iterable[_Alike]) -> list[_Alike]:
    return [group for group in groups if group[0][0] is not group[-1][0]]


def _paths(manifest: Manifest, image: Image) -> list[Path]:
    return [path for modality in manifest.modalities if (path := manifest.file(image, modality))]


def _middle(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(path.stat().st_size // 2)
        return hash(file.read(4096))
