"""Decoding one modality of one frame. In memory, the first three of three or four channels are in BGR order."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.io.headers import Header, read_header, undecodable
from fusion_heads.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".npy")
# Of 255. The channels of KAIST's thermal JPEGs are about 2 apart, and those of its colour frames 5 or more.
GREY_TOLERANCE = 3
Location = str | os.PathLike[str]


def read_image(
    path: Location | None,
    channels: int,
    dtype: str,
    size: tuple[int, int] | None = None,
    window: Sequence[int] | None = None,
    bands: Sequence[int] | None = None,
    as_stored: bool = False,
) -> np.ndarray:
    """[H, W, channels] with the stored values. `size` is the (height, width) that it must have.

    `window` is the part of the file (x1, y1, x2, y2) to scale to `size`. No `path` gives a black image.
    """
    if path is None:
        assert size is not None
        return np.zeros((*size, channels), dtype)
    header = read_header(path)
    image = conform(path, decode(path, header), channels, dtype, None if window else size)
    if window and size:
        part = image[window[1] : window[3], window[0] : window[2]]
        triples = (part[..., start : start + 3] for start in range(0, channels, 3))
        image = np.dstack([cv2.resize(triple, size[::-1], interpolation=cv2.INTER_AREA) for triple in triples])
    return image


def as_read_by_0_2(pixel_format: Any) -> Any:
    """The format of a modality stored by release 0.2, which swapped the first and third of four bands."""
    if pixel_format["channels"] == 4 and "bands" not in pixel_format:
        return pixel_format | {"bands": [2, 1, 0, 3]}
    return pixel_format


def decode(path: Location, header: Header) -> np.ndarray:
    try:
        if header.kind == "opencv":
            image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        else:
            image = from_array(np.load(path, allow_pickle=False) if header.kind == "npy" else _read_tiff(path))
    except Exception:  # each decoder fails in ways of its own, and all mean the same to the user
        image = None
    if image is None:
        raise undecodable(path)
    return np.atleast_3d(image)


def from_array(array: np.ndarray) -> np.ndarray:
    """An array [H, W] or [H, W, C], with colour in RGB order, as a decoded image."""
    array = np.atleast_3d(array).astype(array.dtype.name, copy=False)  # in this machine's byte order
    return array[..., [2, 1, 0, 3][: array.shape[2]]] if array.shape[2] in (3, 4) else array


def conform(where: Location, image: np.ndarray, channels: int, dtype: str, size: tuple[int, int] | None) -> np.ndarray:
    """Drop an alpha channel, read grey stored as colour as one channel, and refuse anything else unexpected."""
    if image.shape[2] == 4 and channels in (1, 3):
        image = image[..., :3]
    if image.shape[2] == 3 and channels == 1 and _is_grey(image):
        image = image[..., 1:2]
    _check(where, (image.shape[0], image.shape[1]), image.shape[2], image.dtype.name, channels, dtype, size)
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError(f"{where}: holds NaN or infinite values. Replace them, for example with 0.")
    return image


def check_header(path: Location, header: Header, channels: int, dtype: str, size: tuple[int, int] | None) -> None:
    """Refuse what `read_image` would, as far as the header and the end of the file tell."""
    reducible = (header.channels, channels) in ((4, 3), (4, 1), (3, 1))
    _check(
        path,
        (header.height, header.width),
        channels if reducible else header.channels,
        header.dtype,
        channels,
        dtype,
        size,
    )
    if not header.ends:
        decode(path, header)


def _check(
    where: Location,
    shape: tuple[int, int],
    has_channels: int,
    has_dtype: str,
    channels: int,
    dtype: str,
    size: tuple[int, int] | None,
) -> None:
    if has_dtype != dtype:
        raise InputError(
            f"{where}: holds {has_dtype} pixels, expected {dtype}. Replace it, or set the modality's dtype."
        )
    if has_channels != channels:
        raise InputError(
            f"{where}: has {has_channels} channel(s), expected {channels}. "
            "Check that it is the right modality, with the channels last, or set the card's channels."
        )
    if size is not None and shape != size:
        raise InputError(
            f"{where}: is {shape[1]}x{shape[0]}, but its frame is {size[1]}x{size[0]}. "
            "Register all modalities to one size."
        )


def _read_tiff(path: Location) -> np.ndarray:
    import tifffile  # slow to import, and most datasets have no TIFF

    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        # Bands may be stored as samples, planes or pages.
        image = np.moveaxis(series.asarray(), [series.axes.index("Y"), series.axes.index("X")], [0, 1])
    return image.reshape(*image.shape[:2], -1)


def _is_grey(image: np.ndarray) -> bool:
    sample = image[::4, ::4].astype(np.float32)
    level = 1 if image.dtype == np.uint8 else sample.max() / 255
    return bool(np.abs(sample - sample[..., 1:2]).mean() <= GREY_TOLERANCE * level)
