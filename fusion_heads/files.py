"""Reading with errors that name the file, and writing that never leaves half a file."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fusion_heads.errors import InputError

MAX_TEXT_BYTES = 2**31
_MARKER_BYTES = 4096


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    try:
        if path.stat().st_size > max_bytes:
            raise InputError(f"{path}: is over the limit of {max_bytes // 2**20:,} MiB for a file of this kind.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None


def read_json(path: Path, unique_keys: bool = False) -> Any:
    return parse_json(path, read_text(path), unique_keys)


def parse_json(path: Path, text: str, unique_keys: bool = False) -> Any:
    """With `unique_keys`, an object that repeats a key is refused. That check doubles the time of parsing."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise InputError(f"{path}: the key {key[:80]!r} is given twice in one object. Keep one.")
        return result

    try:
        return json.loads(text, object_pairs_hook=mapping if unique_keys else None)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        raise InputError(f"{path}: is nested too deeply. The limit is about 1,000 levels.") from None
    except ValueError:
        raise InputError(f"{path}: holds a number with thousands of digits. Correct it.") from None


def check_format(path: Path, header: Any, kind: str, version: int) -> None:
    """Refuse a stored file of another kind, or of a version that this release does not know."""
    if not isinstance(header, dict) or header.get("format") != f"fusion-heads-{kind}":
        raise InputError(f"{path}: not a Fusion Heads {kind} file.")
    if header.get("version") != version:
        raise InputError(
            f"{path}: {kind} format version {header.get('version')}, but this release reads {version}. "
            "Upgrade fusion-heads."
        )


def format_header(kind: str, version: int) -> dict[str, Any]:
    return {"format": f"fusion-heads-{kind}", "version": version}


def check_ours(path: Path, *markers: str) -> None:
    """Refuse to replace a file that we did not write. Ours have one of `markers` near their start or their end."""
    if not path.exists():
        return
    with path.open("rb") as file:
        ends = file.read(_MARKER_BYTES)
        file.seek(max(0, path.stat().st_size - _MARKER_BYTES))
        ends += file.read()
    if ends.strip() and not any(marker.encode() in ends for marker in markers):
        raise InputError(f"{path}: was not written by this command, and would be lost. Move it, or give another --out.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.strerror and not error.filename:  # as for a full disk
            error.filename = str(path)
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def digest(value: Any) -> str:
    """A short, stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
