"""The prepared folder: one run writes to it at a time, and replaces only what an earlier run wrote."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from fusion_heads.data.manifest import Manifest
from fusion_heads.data.prepare.discovery import Say
from fusion_heads.files import check_ours, read_text, replacing

_MANIFEST, _SCENES = '"format": "fusion-heads-manifest"', '"format": "fusion-heads-scenes"'
_TOKEN_LENGTH = 8


@contextmanager
def locked(out: Path, say: Say) -> Iterator[None]:
    out.mkdir(parents=True, exist_ok=True)
    lock = FileLock(out / ".prepare.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another fusion-heads prepare to finish with {out}.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def check_replaceable(out: Path, split: str, with_scenes: bool) -> None:
    manifest, scenes = out / f"{split}.json", out / f"{split}.scenes.json"
    check_ours(manifest, _MANIFEST)
    if not (with_scenes and scenes.exists()):
        return
    # Release 0.2 did not mark its scene labels, but their manifest names them.
    if not (manifest.exists() and f'"labels": "{scenes.name}"' in read_text(manifest)):
        check_ours(scenes, _SCENES)


def new_frames_folder(out: Path, split: str) -> Path:
    """Each run has its own, so that the earlier manifest stays whole until the new one takes its place."""
    return out / f"{split}.{uuid.uuid4().hex[:_TOKEN_LENGTH]}.frames"


def write_together(contents: dict[Path, Any]) -> None:
    """No file is replaced until all are written."""
    with ExitStack() as stack:
        for path, content in contents.items():
            stack.enter_context(replacing(path)).write_text(json.dumps(content), encoding="utf-8")


def remove_unused_frames(manifest: Manifest, inputs: list[Path]) -> None:
    """Those of the manifest that this one replaced, or of a run that was killed. `inputs` are never removed."""
    for folder in manifest.path.parent.glob(f"{manifest.split}.{'[0-9a-f]' * _TOKEN_LENGTH}.frames"):
        is_input = any(path.resolve().is_relative_to(folder.resolve()) for path in inputs)
        if folder.name != manifest.coco["info"].get("generated") and not is_input:
            shutil.rmtree(folder)
