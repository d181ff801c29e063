"""Mask images as people save them: one class as black and white, soft, opacity or a palette; or class numbers."""

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.PngImagePlugin import PngImageFile

from fusion_heads.data.io.headers import Header, Location, read_header, undecodable
from fusion_heads.data.io.images import decode, upright
from fusion_heads.errors import InputError

# `Image.open` would refuse a large scene as a decompression bomb. `read_header` has our own limit.
_PALETTE_FILES = {"png": PngImageFile, "bmp": BmpImageFile}
_FAINTEST_JPEG = 32  # of 255: below this, a mask drowns in the errors of compression
_FEW_LEVELS = 16


def read_binary_mask(path: Location) -> np.ndarray:
    """[H, W] whether each pixel is in the mask: it is not black or, in a soft mask or a JPEG, over half way."""
    header = read_header(path)
    image = _decode_mask(path, header)
    if header.container == "jpeg":
        return _from_jpeg(path, image.max(axis=2))
    colours = image
    if image.shape[2] == 4 or header.alpha:
        colours, opacity = image[..., :-1], image[..., -1]
        if opacity.min() < opacity.max():
            return _from_opacity(colours, _from_grey(path, opacity))
        if not opacity.any() and (colours == colours[0, 0]).all():
            return np.zeros(opacity.shape, bool)
    is_grey = bool((colours == colours[..., :1]).all())
    coloured = np.asarray(colours.any(axis=2))
    if header.coding == "palette":
        indices = _palette_indices(path, header)
        has_no_black = coloured.all() and not is_grey
        hides_its_objects = not coloured.any() and indices.min() < indices.max()
        if has_no_black or hides_its_objects:
            return indices != 0
    if is_grey:
        return _from_grey(path, colours[..., 0])
    if coloured.all() and (colours != colours[0, 0]).any():
        raise InputError(f"{path}: is in colour, with no black background. Save the mask as black and white.")
    return coloured


def read_class_mask(path: Location, numbered: bool) -> np.ndarray:
    """[H, W, 1] class numbers or [H, W, 3] RGB colours. A palette gives its indices if `numbered`."""
    header = read_header(path)
    if header.container == "jpeg":
        raise InputError(f"{path}: JPEG blends the classes of a mask at their edges. Export it as PNG.")
    if numbered and header.coding == "palette":
        return _palette_indices(path, header)[..., None]
    image = _decode_mask(path, header)
    if image.dtype.kind == "f" and (image != image.round()).any():
        raise InputError(f"{path}: holds fractions, not class numbers. Put soft masks in a folder for each class.")
    return image[..., :3] if image.shape[2] >= 3 else image[..., :1]


def _decode_mask(path: Location, header: Header) -> np.ndarray:
    """Where a mask has no data, it has no object."""
    image = decode(path, header)
    if header.no_data is not None:
        image = np.where(np.isnan(image) | (image == header.no_data), 0, image)
    return image


def _palette_indices(path: Location, header: Header) -> np.ndarray:
    if header.container == "tiff":
        return decode(path, header._replace(coding="plain"))[..., 0]
    try:
        with _PALETTE_FILES[header.container](str(path)) as image:
            indices = np.asarray(image)
    except (OSError, SyntaxError, ValueError):
        raise undecodable(path) from None
    return upright(indices, header.orientation)


def _from_jpeg(path: Location, brightness: np.ndarray) -> np.ndarray:
    brightest = int(brightness.max())
    if 0 < brightest < _FAINTEST_JPEG:
        raise InputError(f"{path}: is too faint to tell a mask from JPEG's errors. Export it as PNG.")
    return brightness > brightest / 2


def _from_opacity(colours: np.ndarray, opaque: np.ndarray) -> np.ndarray:
    """What is opaque, in whatever colour, unless that part is itself a mask on black."""
    on_black = opaque & colours.any(axis=2)
    return on_black if on_black.any() else opaque


def _from_grey(path: Location, grey: np.ndarray) -> np.ndarray:
    lowest, highest = grey.min(), grey.max()
    if not 0 <= lowest <= highest <= 65535:  # false for NaN too
        raise InputError(f"{path}: holds values from {lowest:g} to {highest:g}. A soft mask must run from 0 to 1.")
    if highest <= 1:
        return grey >= 0.5
    white = 255 if highest <= 255 else 65535
    if lowest > 0 or _has_gradients(grey, white):
        return grey > white / 2
    return grey > 0


def _has_gradients(grey: np.ndarray, white: int) -> bool:
    """Tells a soft or smoothed mask from one that numbers its objects, each of which is flat."""
    if grey.max() > 0.9 * white and len(np.unique(grey[grey > 0])) > _FEW_LEVELS:
        return True
    left, right = grey[:, :-1], grey[:, 1:]
    inside = (left > 0) & (right > 0)
    return bool(np.count_nonzero(inside & (left != right)) > np.count_nonzero(inside) / 4)
