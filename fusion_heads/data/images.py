"""Decoding one modality of one frame."""

from pathlib import Path

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.errors import InputError

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
# JPEG leaves the channels of a grey picture slightly apart; a colour picture's are much further.
GREY_TOLERANCE = 1 / 255


def read_image(path: Path, channels: int, dtype: str, size: tuple[int, int] | None = None) -> np.ndarray:
    """[H, W, channels] as stored, colour in OpenCV's BGR order. `size` is the (height, width) that it must have.

    An alpha channel is dropped, and grey stored as colour is read as one channel.
    """
    try:
        encoded = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Restore the image, or run fusion-heads prepare again.") from None
    try:
        image = cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path}: cannot be decoded (corrupt, cut short or over 2^30 pixels). Replace the image.")
    if image.dtype != dtype:
        raise InputError(f"{path}: holds {image.dtype} pixels, expected {dtype}. Replace it or set the card's dtype.")
    image = np.atleast_3d(image)
    if image.shape[2] == 4 and channels in (1, 3):
        image = image[..., :3]
    if image.shape[2] == 3 and channels == 1 and _is_grey(image):
        image = image[..., 1:2]
    if image.shape[2] != channels:
        raise InputError(
            f"{path}: has {image.shape[2]} channel(s), expected {channels}. "
            "Check that it is in the right folder, or set the card's channels."
        )
    if size is not None and image.shape[:2] != size:
        raise InputError(
            f"{path}: is {image.shape[1]}x{image.shape[0]}, but its frame is {size[1]}x{size[0]}. "
            "Register all modalities to one size, then run fusion-heads prepare."
        )
    return image


def _is_grey(image: np.ndarray) -> bool:
    sample = image[::4, ::4].astype(np.float32)
    return bool(np.abs(sample - sample[..., 1:2]).mean() <= GREY_TOLERANCE * sample.max())
