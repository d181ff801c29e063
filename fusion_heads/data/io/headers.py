"""What an image file says of itself, without decoding it."""

import os
import struct
from typing import Any, BinaryIO, Literal, NamedTuple, get_args

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile

from fusion_heads.errors import InputError

MAX_PIXELS, MAX_BYTES = 2**30, 2**31  # decoded
Dtype = Literal["uint8", "uint16", "int16", "float32", "float64"]
DTYPES = get_args(Dtype)
_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}


class Header(NamedTuple):
    kind: str  # who decodes it: "opencv", "tiff" or "npy"
    height: int
    width: int
    channels: int
    dtype: str
    ends: bool  # False if the file may have been cut short, which only decoding can settle


def read_header(path: str | os.PathLike[str]) -> Header:
    try:
        with open(path, "rb") as file:  # noqa: PTH123  (building a Path costs a tenth of the whole check)
            header = _parse(file)
    except Exception as error:  # each parser fails in ways of its own, and all mean the same to the user
        if isinstance(error, OSError) and error.filename:
            raise InputError(
                f"{path}: {error.strerror}. Restore the image, or run fusion-heads prepare again."
            ) from None
        raise undecodable(path) from None
    pixels = header.height * header.width
    if header.dtype not in DTYPES:
        raise InputError(f"{path}: holds {header.dtype} values. Save it as {', '.join(DTYPES)}.")
    if not 0 < pixels <= MAX_PIXELS or pixels * header.channels * np.dtype(header.dtype).itemsize > MAX_BYTES:
        raise InputError(
            f"{path}: is {header.width}x{header.height} with {header.channels} channel(s). The limit is 2^30 pixels "
            "and 2 GiB once decoded. Cut it into parts."
        )
    return header


def undecodable(path: str | os.PathLike[str]) -> InputError:
    return InputError(f"{path}: cannot be decoded (corrupt, cut short, or no PNG, JPEG, TIFF, BMP or NPY). Replace it.")


def _parse(file: BinaryIO) -> Header:
    start = file.read(32)
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - 16))
    end = file.read()
    file.seek(0)
    if start.startswith(b"\x89PNG"):
        width, height, depth, colour = struct.unpack(">IIBB", start[16:26])
        return Header("opencv", height, width, _PNG_CHANNELS[colour], f"uint{max(depth, 8)}", b"IEND" in end)
    if start.startswith(b"\xff\xd8"):
        jpeg = JpegImageFile(file)
        return Header("opencv", jpeg.height, jpeg.width, len(jpeg.getbands()), "uint8", b"\xff\xd9" in end)
    if start.startswith(b"BM"):
        bmp = BmpImageFile(file)
        channels = 3 if bmp.mode == "P" else len(bmp.getbands())
        return Header("opencv", bmp.height, bmp.width, channels, "uint8", struct.unpack("<I", start[2:6])[0] == size)
    return _npy(file, size) if start.startswith(b"\x93NUMPY") else _tiff(file, size)


def _npy(file: BinaryIO, size: int) -> Header:
    old = np.lib.format.read_magic(file) == (1, 0)
    shape, _, dtype = (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)
    height, width, channels = shape if len(shape) == 3 else (*shape, 1)
    return Header(
        "npy", height, width, channels, dtype.name, file.tell() + height * width * channels * dtype.itemsize <= size
    )


def _tiff(file: BinaryIO, size: int) -> Header:
    import tifffile  # slow to import, and most datasets have no TIFF

    with tifffile.TiffFile(file) as tiff:
        series: Any = tiff.series[0]
        page = series.keyframe
        pixels = page.imagelength * page.imagewidth
        if series.dataoffset:  # raw pixels in one piece, whose byte count some writers overstate
            end = series.dataoffset + series.nbytes
        else:
            end = max(sum(part) for p in series.pages for part in zip(p.dataoffsets, p.databytecounts, strict=True))
        if end > size:
            raise EOFError  # a decoder would make up the missing pixels
        if page.photometric not in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.MINISBLACK):
            channels = 1 if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE else 3
            return Header("opencv", page.imagelength, page.imagewidth, channels, series.dtype.name, True)
        return Header("tiff", page.imagelength, page.imagewidth, series.size // pixels, series.dtype.name, True)
