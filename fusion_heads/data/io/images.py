"""Decoding one modality of one frame. In memory, three channels are BGR; any other number keeps the file's order."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.io.headers import Header, Location, read_header, tiff_image_axes, undecodable
from fusion_heads.data.manifest_schema import Registration
from fusion_heads.data.registration import size_key, unseen, warp
from fusion_heads.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".npy")
# How far, of 255, the channels of a grey picture may be apart. In KAIST's thermal JPEGs they are about 2 apart on
# average and 6 at most. In its colour frames they are 5 or more apart on average.
GREY_MEAN_TOLERANCE, GREY_PIXEL_TOLERANCE = 3, 64
Bands = Sequence[int] | None
Size = tuple[int, int]  # height, width


def read_image(
    path: Location | None,
    channels: int,
    dtype: str,
    size: Size | None = None,
    window: Sequence[int] | None = None,
    bands: Bands = None,
    as_stored: bool = False,
    masked: bool = False,
    registration: Registration | None = None,
) -> np.ndarray:
    """[H, W, channels] with the stored values, from the file's `bands` (from 0) or from all of them.

    `size` is what the image must have, and `window` the part of the file (x1, y1, x2, y2) to scale to it.
    Unless `as_stored`, the image is turned upright, and pixels that it declares as no data get the mean of the rest.
    A `registration` brings it onto the reference, and what the sensor does not see there is no data too.
    With `masked`, an image that has such pixels comes as a masked array. No `path` gives a black image.
    """
    if path is None:
        assert size is not None
        return np.zeros((*size, channels), dtype)
    header = read_header(path)
    if as_stored:
        header = header.as_stored()
    image = decode(path, header)
    if header.no_data is not None:
        image = _without_no_data(image, header.no_data)
    image = _conform(path, image, header.alpha, channels, dtype, None if window or registration else size, bands)
    if registration:
        return _registered(path, np.asarray(image), registration, size, masked)
    if window and size:
        x1, y1, x2, y2 = window
        return resized(np.asarray(image)[y1:y2, x1:x2], size[::-1], cv2.INTER_AREA)
    return image if masked else np.asarray(image)


def read_array(
    where: str,
    array: np.ndarray,
    channels: int,
    dtype: str,
    size: Size | None = None,
    bands: Bands = None,
    as_stored: bool = False,
    registration: Registration | None = None,
) -> np.ndarray:
    """As `read_image`, for an array [H, W] or [H, W, C] with colour in RGB order. An array is always as stored."""
    image = _conform(where, _native(array), False, channels, dtype, None if registration else size, bands)
    return _registered(where, image, registration, size) if registration else image


def check_header(
    path: Location,
    header: Header,
    channels: int,
    dtype: str,
    size: Size | None = None,
    bands: Bands = None,
    as_stored: bool = False,
    registration: Registration | None = None,
) -> Size:
    """Refuse what `read_image` would, as far as the header and the end of the file tell. Returns the frame's size."""
    if as_stored:
        header = header.as_stored()
    _check_dtype(path, header.dtype, dtype)
    _chosen_bands(path, header.channels, header.alpha, channels, bands)
    if not registration and header.orientation >= 5 and size == header.size[::-1] != header.size:
        raise InputError(
            f"{path}: its EXIF orientation turns it to {header.size[1]}x{header.size[0]}, but its frame is "
            f"{header.width}x{header.height}. If it is right as stored, give the modality as_stored: true."
        )
    if registration:
        _matrix(path, header.size, registration, size)
    else:
        _check_size(path, header.size, size)
    if not header.ends:
        decode(path, header)
    return (registration["frame"][1], registration["frame"][0]) if registration else header.size


def as_read_by_0_2(pixel_format: Any) -> Any:
    """The format of a modality stored by release 0.2, which swapped the first and third of four bands."""
    if pixel_format["channels"] == 4 and "bands" not in pixel_format:
        return pixel_format | {"bands": [2, 1, 0, 3]}
    return pixel_format


def decode(path: Location, header: Header) -> np.ndarray:
    """[H, W, bands] upright, in the file's order of bands, so colour is RGB."""
    try:
        if header.container == "npy":
            return _native(np.load(path, allow_pickle=False))
        if header.container == "tiff" and header.coding == "plain":
            return upright(_native(_decode_tiff(path)), header.orientation)
        image = _decode_with_opencv(path, header)
    except Exception:  # each decoder fails in ways of its own, and all mean the same to the user
        raise undecodable(path) from None
    # OpenCV turns a TIFF itself, whatever its flags say.
    return image if header.container == "tiff" else upright(image, header.orientation)


def upright(image: np.ndarray, orientation: int) -> np.ndarray:
    """Pillow's `exif_transpose`, for an array of any dtype and any number of channels."""
    if orientation >= 5:
        image = image.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        image = image[:, ::-1]
    if orientation in (3, 4, 7, 8):
        image = image[::-1]
    return image


def resized(image: np.ndarray, width_and_height: tuple[int, int], interpolation: int) -> np.ndarray:
    """[H, W, C] at another size. OpenCV cannot resize by area above four channels, so it gets three at a time."""
    groups = [image[..., start : start + 3] for start in range(0, image.shape[2], 3)]
    return np.dstack([cv2.resize(group, width_and_height, interpolation=interpolation) for group in groups])


def _matrix(where: Location, own: Size, registration: Registration, size: Size | None) -> np.ndarray:
    """The matrix for an image of the size `own`, in a frame of `size`. A matrix holds for one pair of sizes only."""
    width, height = registration["frame"]
    if size not in (None, (height, width)):
        raise InputError(
            f"{where}: is registered onto a frame of {width}x{height}, but its frame is {size[1]}x{size[0]}. "
            "Give each sensor's images at the size that the rig was registered for."
        )
    if size_key(own[::-1]) not in registration["matrices"]:
        raise InputError(
            f"{where}: is {size_key(own[::-1])}, but this sensor is registered for images of "
            f"{' or '.join(registration['matrices'])}. Give its images at that size, as the sensor records them."
        )
    return np.array(registration["matrices"][size_key(own[::-1])])


def _registered(
    where: Location, image: np.ndarray, registration: Registration, size: Size | None, masked: bool = False
) -> np.ndarray:
    height, width = image.shape[:2]
    matrix = _matrix(where, (height, width), registration, size)
    frame = (registration["frame"][0], registration["frame"][1])
    warped = warp(image, matrix, frame)
    if not masked:
        return warped
    return np.ma.masked_array(warped, np.broadcast_to(unseen(matrix, (width, height), frame), warped.shape))


def _decode_with_opencv(path: Location, header: Header) -> np.ndarray:
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise ValueError
    if image.ndim == 2:
        return image[..., None]
    if image.shape[2] == 3:
        return image[..., ::-1]
    if header.channels == 2:  # grey with alpha, which OpenCV widens to four channels
        return image[..., [0, 3]]
    return cv2.cvtColor(image, cv2.COLOR_BGRA2RGBA)


def _decode_tiff(path: Location) -> np.ndarray:
    import tifffile  # slow to import, and most datasets have no TIFF

    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        # Bands may be stored as samples, planes or pages.
        image = np.moveaxis(series.asarray(), tiff_image_axes(series), [0, 1])
    return image.reshape(*image.shape[:2], -1)


def _native(array: np.ndarray) -> np.ndarray:
    """[H, W, C] in this machine's byte order."""
    return np.atleast_3d(array).astype(array.dtype.name, copy=False)


def _without_no_data(image: np.ndarray, no_data: float) -> np.ndarray:
    """A masked array, with each band's mean under the mask. A band with no data at all is 0."""
    if np.isnan(no_data):
        missing = np.isnan(image)
    elif abs(no_data) > 1e38:  # the end of the dtype's range, which each writer rounds in its own way
        missing = np.sign(no_data) * image > 1e38
    else:
        missing = image == no_data
    if image.dtype == np.uint8 and image.shape[2] in (3, 4):  # pure red has a 0 in two bands, and is still data
        missing = np.broadcast_to(missing[..., :3].all(axis=2, keepdims=True), image.shape)
    if not missing.any():
        return image
    counts = np.maximum((~missing).sum(axis=(0, 1)), 1)
    means = image.sum(axis=(0, 1), where=~missing, dtype=np.float64) / counts
    if image.dtype.kind != "f":
        means = means.round()
    return np.ma.masked_array(np.where(missing, means.astype(image.dtype), image), missing)


def _conform(
    where: Location, image: np.ndarray, alpha: bool, channels: int, dtype: str, size: Size | None, bands: Bands
) -> np.ndarray:
    _check_dtype(where, image.dtype.name, dtype)
    chosen = _chosen_bands(where, image.shape[2], alpha, channels, bands)
    _check_size(where, (image.shape[0], image.shape[1]), size)
    if len(chosen) > channels:
        _check_grey(where, np.asarray(image)[..., 2::-1])
        image = image[..., 1:2]
    elif chosen != list(range(image.shape[2])):
        image = image[..., chosen]
    if image.dtype.kind == "f" and not np.isfinite(np.asarray(image)).all():
        raise InputError(f"{where}: holds NaN or infinite values. Replace them, or declare NaN as its no-data value.")
    return image[..., ::-1] if channels == 3 else image


def _chosen_bands(where: Location, count: int, alpha: bool, channels: int, bands: Bands) -> list[int]:
    """Which of a file's `count` bands make the modality. Three for one channel stand for grey stored as colour."""
    if bands and max(bands) < count:
        return list(bands)
    if count == channels:  # also a modality given on its own, where the dataset stacked it with others
        return list(range(count))
    if bands:
        raise InputError(f"{where}: has {count} band(s), so no band {max(bands)}. Bands count from 0.")
    if channels in (1, 3) and count in (3, 4):
        return [0, 1, 2]
    if channels in (1, 3) and (count == 1 or (count == 2 and alpha)):
        return [0] * channels
    raise InputError(
        f"{where}: has {count} channel(s), expected {channels}. "
        "Check that it is the right modality, with the channels last, or set the card's channels or bands."
    )


def _check_grey(where: Location, image: np.ndarray) -> None:
    first, middle, last = cv2.split(np.ascontiguousarray(image))
    level = 1 if image.dtype == np.uint8 else np.abs(middle).max() / 255
    mean = (cv2.norm(first, middle, cv2.NORM_L1) + cv2.norm(last, middle, cv2.NORM_L1)) / image.size
    largest = max(cv2.norm(first, middle, cv2.NORM_INF), cv2.norm(last, middle, cv2.NORM_INF))
    if mean > GREY_MEAN_TOLERANCE * level or largest > GREY_PIXEL_TOLERANCE * level:
        raise InputError(
            f"{where}: has 3 channels with colour in them, expected 1. Check that it is the right modality. False "
            "colour and coloured hot spots do not hold the measured values: export the raw temperatures as a 16-bit "
            "TIFF. To read one channel as it is, give the modality bands: [0]."
        )


def _check_dtype(where: Location, actual: str, expected: str) -> None:
    if actual != expected:
        raise InputError(
            f"{where}: holds {actual} pixels, expected {expected}. Replace it, or set the modality's dtype."
        )


def _check_size(where: Location, actual: Size, expected: Size | None) -> None:
    if expected is not None and actual != expected:
        raise InputError(
            f"{where}: is {actual[1]}x{actual[0]}, but its frame is {expected[1]}x{expected[0]}. "
            "Replace it or, if the sensors differ in size, give the card a registration (docs/registration.md)."
        )
