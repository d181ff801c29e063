"""Where a run keeps its checkpoints, and which of them is the newest."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from mmengine.config import Config
from mmengine.dist import is_main_process

from fusion_heads.compat.checkpoints import load_from_safe
from fusion_heads.compat.command_line import has_default_work_dir
from fusion_heads.compat.config_text import parse_config_text
from fusion_heads.errors import InputError
from fusion_heads.models.engine.same_run import dataset_label


def work_dir_of(cfg: Config) -> str:
    """MMDetection's default is named for the config's file alone, which many datasets share. Ours adds the dataset."""
    if not has_default_work_dir(cfg):
        return cfg.work_dir
    shared = Path(cfg.work_dir)
    own = shared.with_name(f"{dataset_label(cfg)}-{shared.name}")
    if cfg.get("resume") and not CheckpointFolder(cfg, own).newest() and _holds_run_of_0_2(cfg, shared):
        return str(shared)
    return str(own)


class CheckpointFolder:
    """The files that the config's checkpoint hook writes for a work folder."""

    def __init__(self, cfg: Config, work_dir: str | Path) -> None:
        hook = (cfg.get("default_hooks") or {}).get("checkpoint") or {}
        self.path = Path(work_dir).absolute()
        # The hook adds the work folder's name to its out_dir, unless the two are the same text.
        if hook.get("out_dir") not in (None, str(self.path)):
            self.path = Path(hook["out_dir"], self.path.name)
        templates = ["epoch_{}.pth", "iter_{}.pth", hook.get("filename_tmpl") or "epoch_{}.pth"]
        patterns = (r" *\d+".join(map(re.escape, re.split(r"\{[^}]*\}", template))) for template in templates)
        self._name = "|".join(patterns)

    def newest(self) -> Path | None:
        """Every checkpoint is whole. MMEngine's note of the last one can lag, or point into a folder since moved."""
        saved = [path for path in self.path.glob("*") if re.fullmatch(self._name, path.name)]
        return max(saved, key=lambda path: (path.stat().st_mtime_ns, len(path.name), path.name), default=None)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other runs out, and clear away what a run that was killed while it saved has left."""
        if not is_main_process():
            yield
            return
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / ".training.lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise InputError(f"{self.path}: another run is training here. Give this one another --work-dir.") from None
        try:
            for path in self.path.glob(".*.partial"):
                if re.search(self._name, path.name):
                    path.unlink()
            yield
        finally:
            lock.release()


def _holds_run_of_0_2(cfg: Config, work_dir: Path) -> bool:
    """Whether this run was begun by release 0.2, which used MMDetection's folder."""
    newest = CheckpointFolder(cfg, work_dir).newest()
    if newest is None:
        return False
    checkpoint = load_from_safe(str(newest))
    saved = parse_config_text(checkpoint.get("meta", {}).get("cfg"))
    return "model" in saved and dataset_label(saved) == dataset_label(cfg)
