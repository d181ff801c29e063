"""Getting the panel's files from pinned commits of public repositories."""

import http.client
import urllib.error
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from fusion_heads.errors import InputError
from fusion_heads.files import file_digest, read_json, replacing
from fusion_heads.late.panel.conversion import CONVERSIONS
from fusion_heads.late.panel.sets import PANEL

GITHUB = "https://raw.githubusercontent.com"
PINS = PANEL / "downloads.json"
_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 2**16


@dataclass(frozen=True)
class PinnedFile:
    repository: str  # owner/name/commit
    path: str
    saved_as: str  # below the download's folder
    size: int
    sha256: str


@dataclass(frozen=True)
class Download:
    name: str  # also its folder
    terms: str
    files: list[PinnedFile]


def downloads() -> dict[str, Download]:
    result = {}
    for name, pins in read_json(PINS).items():
        files = [PinnedFile(repository, *row) for repository, rows in pins["files"].items() for row in rows]
        result[name] = Download(name, pins["terms"], files)
    return result


def download(wanted: Download, data: Path, server: str = GITHUB, say: Callable[[str], None] = print) -> None:
    """Fill the download's folder in `data`. Files that are there already are checked, and are never replaced."""
    if urlsplit(server).scheme not in ("http", "https"):
        raise InputError(f"{server}: expected an address that starts with https:// or http://.")
    folder = data / wanted.name
    missing = [pin for pin in wanted.files if not _is_there(folder / pin.saved_as, pin)]
    megabytes = sum(pin.size for pin in missing) / 1e6
    say(f"{folder}: getting {len(missing)} of {len(wanted.files)} files ({megabytes:.1f} MB).")
    for pin in missing:
        _get(f"{server.rstrip('/')}/{pin.repository}/{quote(pin.path)}", folder / pin.saved_as, pin)
    if convert := CONVERSIONS.get(wanted.name):
        for name, text in convert(folder).items():
            _write_new(folder / name, text.encode())


def _is_there(path: Path, pin: PinnedFile) -> bool:
    if path.exists() and file_digest(path) != pin.sha256:
        raise _in_the_way(path)
    return path.exists()


def _write_new(path: Path, content: bytes) -> None:
    if not path.exists():
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    elif path.read_bytes() != content:
        raise _in_the_way(path)


def _in_the_way(path: Path) -> InputError:
    return InputError(f"{path}: differs from the pinned file, and would be lost. Move it, or give another --out.")


def _get(url: str, path: Path, pin: PinnedFile) -> None:
    """The file takes its name only once its hash is right. Until then, what has arrived is kept for the next run."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.touch()
    try:
        if partial.stat().st_size < pin.size:
            _append_rest(url, partial, pin.size)
    except (urllib.error.URLError, http.client.HTTPException, ConnectionError, TimeoutError) as error:
        raise InputError(f"{url}: cannot be fetched ({error}). Run the same command to go on.") from None
    if file_digest(partial) != pin.sha256:
        partial.unlink()
        raise InputError(f"{url}: does not have the pinned SHA-256, so it was discarded. Run the command again.")
    partial.replace(path)


def _append_rest(url: str, partial: Path, size: int) -> None:
    have = partial.stat().st_size
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
        resumes = response.status == http.HTTPStatus.PARTIAL_CONTENT  # a server may ignore the range
        with partial.open("ab" if resumes else "wb") as file:
            while file.tell() <= size and (chunk := response.read1(_CHUNK_BYTES)):
                file.write(chunk)
            if file.tell() < size and response.length:
                raise ConnectionError(f"the connection ended after {file.tell():,} of {size:,} bytes")
