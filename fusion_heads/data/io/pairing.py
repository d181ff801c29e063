"""Frames for `predict`: each modality given as a file, a folder or a pattern."""

import re
from pathlib import Path

from fusion_heads.data.io.images import SUFFIXES
from fusion_heads.data.io.patterns import FIELD, fields_of, find_modalities, folded
from fusion_heads.errors import InputError


def pair_inputs(inputs: dict[str, str | Path]) -> dict[str, dict[str, Path]]:
    """Frame name -> modality -> file. Files of one name in different folders are a frame."""
    paths = {key: Path(value).expanduser().absolute() for key, value in inputs.items()}
    if all(path.is_file() for path in paths.values()):
        return {next(iter(paths.values())).stem: paths}
    searches = {key: _search(path) for key, path in paths.items()}
    fields = fields_of(next(iter(searches.values()))[1])
    if any(set(fields_of(pattern)) != set(fields) for _, pattern in searches.values()):
        raise InputError(
            "Every input's pattern needs the same fields, such as {name}. A folder stands for folder/{name}."
        )
    found = {}
    for root in dict.fromkeys(root for root, _ in searches.values()):
        patterns: dict[str, tuple[str, ...]] = {
            key: (pattern,) for key, (own, pattern) in searches.items() if own == root
        }
        for key, files in find_modalities(root, patterns, SUFFIXES, fields).items():
            if not files:
                raise InputError(f"{paths[key]}: holds no {key} images ({', '.join(SUFFIXES)}).")
            found[key] = {folded(name): (name, root / path) for name, path in files.items()}
    frames = {}
    for frame in sorted(set().union(*found.values())):
        name, seen = next(files[frame] for files in found.values() if frame in files)
        if missing := [key for key, files in found.items() if frame not in files]:
            raise InputError(
                f"{seen}: has no {missing[0]} partner in {paths[missing[0]]}. Add it, or remove the frame."
            )
        frames[name] = {key: found[key][frame][1] for key in inputs}
    return frames


def picture_name(frame: str) -> str:
    return re.sub(r"[/\\]", "_", frame) + ".jpg"


def _search(path: Path) -> tuple[Path, str]:
    if path.is_dir():
        return path, "{name}"
    root = next(parent for parent in path.parents if parent.is_dir())
    if not FIELD.search(str(path.relative_to(root))):
        cause = "is a file, but another input is not" if path.exists() else "no such file or folder"
        raise InputError(f"{path}: {cause}. Give every modality as a file, or every one as a folder.")
    return root, path.relative_to(root).as_posix()
