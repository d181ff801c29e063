"""Holding out splits that a source lacks, and refusing splits that share a frame."""

from collections import defaultdict
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fusion_heads.data.prepare.card import Card
from fusion_heads.data.prepare.discovery import Frame
from fusion_heads.errors import InputError
from fusion_heads.files import file_digest

ONE_IN = 6  # of the videos, or of the runs of consecutive frames, is held out


def tags_of(card: Card, name: str) -> list[str]:
    return [tag for tag, globs in card.tags.items() if any(fnmatchcase(name.casefold(), g.casefold()) for g in globs)]


def video_of(card: Card, name: str) -> str | None:
    match = card.video.search(name) if card.video else None
    return match[0] if match else None


def complete(card: Card, splits: dict[str, list[Frame]], say: Callable[[str], None]) -> dict[str, list[Frame]]:
    """Take a test split from a source that has no splits, and a validation split from a training split."""
    splits, run_length, wanted = dict(splits), card.run_length, ["val"]
    if unsplit := "all" in splits:
        splits["train"], wanted = splits.pop("all"), ["test", "val"]
    if card.test_from_val and "test" not in splits and len(splits.get("val", [])) > 1:
        frames = splits["val"]
        chosen = {len(frames) - 1 - index for index in range(0, len(frames), card.test_from_val)}
        splits["val"] = [frame for index, frame in enumerate(frames) if index not in chosen]
        splits["test"] = [frames[index] for index in sorted(chosen)]
        say(f"One in {card.test_from_val} validation frames, {len(chosen):,} in all, becomes the test split.")
    for name in wanted:
        if name in splits or "train" not in splits:
            continue
        frames = splits["train"]
        if unsplit:
            run_length = min(run_length, max(1, len(frames) // ONE_IN))
        held = _held_videos(card, frames) if card.video else _held_runs(frames, run_length)
        if held:
            splits["train"] = [frame for frame in frames if frame.name not in held]
            splits[name] = [frame for frame in frames if frame.name in held]
            how = "as whole videos" if card.video else f"in runs of {run_length}"
            say(f"The source has no {name} split: holding out {len(held):,} training frames, {how}.")
    return splits


def _held_runs(frames: list[Frame], length: int) -> set[str]:
    """Neighbouring frames share a scene, so they go together."""
    if len(frames) < length * ONE_IN:
        return set()
    return {frame.name for index, frame in enumerate(frames) if index // length % ONE_IN == ONE_IN // 2}


def _held_videos(card: Card, frames: list[Frame]) -> set[str]:
    """Some of the videos of each kind, such as day and night, that has more than one."""
    videos: dict[str, list[str]] = defaultdict(list)
    for frame in frames:
        videos[video_of(card, frame.name) or frame.name].append(frame.name)
    kinds = defaultdict(list)
    for names in videos.values():
        kinds[tuple(tags_of(card, names[0]))].append(names)
    several = (kind for kind in kinds.values() if len(kind) > 1)
    return {name for kind in several for names in kind[min(len(kind), ONE_IN) // 2 :: ONE_IN] for name in names}


def refuse_overlap(manifests: dict[str, dict[str, Any]], out: Path) -> None:
    """Files are compared by size, then by a sample, then whole, and only while they still match across splits."""
    by_size = defaultdict(list)
    for split, coco in manifests.items():
        for image in coco["images"]:
            by_size[tuple(image["bytes"].values())].append((split, coco["info"]["root"], image["files"]))
    groups: Any = by_size.values()
    for fingerprint in (_middle, file_digest):
        alike = defaultdict(list)
        for number, group in enumerate(_across_splits(groups)):
            for split, root, files in group:
                paths = [Path(root, file) for file in files.values() if file]
                if all(path.is_file() for path in paths):  # those of an earlier manifest may be gone
                    alike[(number, *map(fingerprint, paths))].append((split, root, files))
        groups = alike.values()
    for group in _across_splits(groups):
        first, last = (
            f"{Path(root, next(iter(files.values())))} ({split})" for split, root, files in (group[0], group[-1])
        )
        raise InputError(
            f"{last} is the same frame as {first}. Splits must not overlap: remove one copy, or delete "
            f"{out / group[-1][0]}.json if it is left from another source."
        )


def _across_splits(groups: Any) -> list[list[tuple[str, str, dict[str, str]]]]:
    return [group for group in groups if group[0][0] != group[-1][0]]


def _middle(path: Path) -> int:
    with path.open("rb") as file:
        file.seek(path.stat().st_size // 2)
        return hash(file.read(4096))
