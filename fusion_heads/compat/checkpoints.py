"""Loading weights without running code.

MMEngine's checkpoints pickle its log buffers by way of `getattr`, which torch rightly refuses, and its URL
loaders unpickle anything. Importing this module puts one safe loader behind every kind of location.
"""

import hashlib
import pickle
import re
import sys
import tarfile
import zipfile
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from mmengine.runner import checkpoint as upstream
from mmengine.utils import apply_to
from safetensors.torch import load_file

from fusion_heads.compat.hub_detr import in_mmdetection_names, is_hub_detr
from fusion_heads.errors import InputError
from fusion_heads.files import read_json, replacing

_ZOOS = {
    "torchvision": upstream.get_torchvision_models,
    "modelzoo": upstream.get_torchvision_models,
    "open-mmlab": upstream.get_external_models,
    "openmmlab": upstream.get_external_models,
    "mmcls": upstream.get_mmcls_models,
}


class _Discarded:
    """Stands in for a log buffer and for the `getattr` calls in it. It keeps nothing and does nothing."""

    def __init__(self, *arguments: object) -> None:
        if arguments and arguments[0] is not _Discarded:
            raise pickle.UnpicklingError("Unsupported global: GLOBAL getattr")

    def __setstate__(self, state: object) -> None:
        pass


def fetch(location: str) -> Path:
    """The local file for a path, a URL, `hf://owner/repo[/file]`, or a model-zoo name, downloaded once."""
    scheme, remote, name = location.partition("://")
    try:
        if not remote:
            path = Path(location).expanduser()
            path.stat()
            return path
        if scheme == "hf":
            owner, repo, *file = name.split("/")
            return Path(hf_hub_download(f"{owner}/{repo}", "/".join(file) or "model.safetensors"))
        return _downloaded(location, _ZOOS[scheme]()[name] if scheme in _ZOOS else location)
    except InputError:
        raise
    except Exception as error:  # each client has failures of its own, and all of them mean the same to the user
        raise InputError(
            f"{location}: cannot get these weights ({type(error).__name__}: {error}). Check the name and the "
            "network, or give a local file as model.backbone.init_cfg.checkpoint, load_from or --checkpoint."
        ) from None


@upstream.CheckpointLoader.register_scheme(["", "http://", "https://", *(f"{zoo}://" for zoo in _ZOOS)], force=True)
def load_from_safe(location: str, map_location: Any = None) -> dict[str, Any]:
    """Tensors, arrays and plain values, on the CPU. A file that holds any other object is refused."""
    checkpoint = _read(str(location), fetch(str(location)))
    if is_hub_detr(checkpoint):
        meta = {"dataset_meta": {"classes": _hub_classes(str(location))}}
        return {"state_dict": in_mmdetection_names(checkpoint), "meta": meta}
    checkpoint.get("meta", {}).pop("config", None)  # MMEngine executes this text when it resumes
    return drop_logs(checkpoint)


def drop_logs(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """Remove the log buffers and NumPy scalars, the only parts of an MMEngine checkpoint that are not plain data."""
    if hub := checkpoint.get("message_hub"):
        hub["log_scalars"] = {}
        hub["runtime_info"] = apply_to(hub["runtime_info"], lambda x: isinstance(x, np.generic), lambda x: x.item())
        hub["resumed_keys"] = {key: on for key, on in hub["resumed_keys"].items() if key in hub["runtime_info"]}
    return checkpoint


def _hub_classes(location: str) -> list[str]:
    """`transformers` keeps a model's class names in the `config.json` beside its weights."""
    is_repository = location.startswith("hf://") and location.count("/") == 3
    folder = location if is_repository else location.rpartition("/")[0] or "."
    try:
        names = read_json(fetch(f"{folder}/config.json"))["id2label"]
        return [names[str(label)] for label in range(len(names))]
    except (InputError, KeyError, TypeError):
        raise InputError(
            f"{location}: needs the model's config.json beside it, whose id2label names the classes."
        ) from None


def _downloaded(location: str, url: str) -> Path:
    """Torch's own download would cache whatever has arrived when the connection ends. Ours caches a file that opens."""
    # The file name alone is not unique: many URLs end in model.pth.
    cached = Path(torch.hub.get_dir(), "checkpoints", hashlib.sha256(url.encode()).hexdigest()[:8], Path(url).name)
    if cached.is_file():
        with suppress(InputError):  # release 0.2 may have left a download that was cut short
            _read(location, cached)
            return cached
    print(f"Downloading {url} to {cached}", file=sys.stderr)
    with replacing(cached) as scratch:
        with urlopen(Request(url, headers={"User-Agent": "fusion-heads"}), timeout=60) as response:
            scratch.write_bytes(response.read())  # fails if less arrives than the server announced
        _read(location, scratch)
    return cached


def _read(location: str, path: Path) -> dict[str, Any]:
    try:
        checkpoint = _load(path)
    except Exception as error:  # a damaged file can fail anywhere in the parser
        unsafe = re.search(r"(?:GLOBAL|Unsupported class) (\S+)", str(error))
        cause = f"loading it would run code ({unsafe[1]})" if unsafe else "it is damaged or holds more than weights"
        raise InputError(
            f"{location}: refused, because {cause}. Use a checkpoint of tensors and plain values, or safetensors."
        ) from None
    if not isinstance(checkpoint, dict):
        raise InputError(f"{location}: holds a {type(checkpoint).__name__}, not a checkpoint.")
    return checkpoint


def _load(path: Path) -> Any:
    if re.search(r"\.safetensors(\.\d+\.partial)?$", path.name):
        return load_file(path)
    # Before 2.6, torch opens TorchScript and tar archives unsafely even with weights_only.
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(Path(name).name == "constants.pkl" for name in archive.namelist()):
                raise pickle.UnpicklingError("GLOBAL TorchScript")
    if tarfile.is_tarfile(path):
        raise pickle.UnpicklingError("a tar archive")
    with _allowing_logs():
        return torch.load(path, map_location="cpu", weights_only=True)


def _allowing_logs() -> AbstractContextManager[Any]:
    if torch.__version__ < "2.6":
        return nullcontext()
    array: Any = np.empty(0).__reduce__()[0]
    scalar: Any = np.float64(0).__reduce__()[0]
    # NumPy 1 and 2 pickle under different module names.
    return torch.serialization.safe_globals(
        [
            (_Discarded, "mmengine.logging.history_buffer.HistoryBuffer"),
            (_Discarded, "builtins.getattr"),
            *((array, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")),
            *((scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
            np.ndarray,
            np.dtype,
            *(type(np.dtype(code)) for code in "?bBhHiIlLefd"),
        ]
    )
