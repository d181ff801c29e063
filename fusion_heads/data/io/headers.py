"""What an image file says of itself, without decoding it."""

import logging
import os
import struct
from typing import Any, BinaryIO, Literal, NamedTuple, get_args

import numpy as np
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ExifTags import Base as Tag
from PIL.Image import Exif
from PIL.JpegImagePlugin import JpegImageFile

from fusion_heads.errors import InputError

Location = str | os.PathLike[str]
Dtype = Literal["uint8", "uint16", "int16", "float32", "float64"]
DTYPES = get_args(Dtype)
MAX_PIXELS, MAX_BYTES = 2**30, 2_500_000_000  # decoded
_PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # by colour type
_MAX_LAST_BANDS = 32

# tifffile warns, on each opening, of the lowest float32 as a no-data value, which is common and which `_tiff` reads.
logging.getLogger("tifffile").addFilter(lambda record: "GDAL_NODATA" not in record.getMessage())


class Header(NamedTuple):
    container: Literal["png", "jpeg", "bmp", "tiff", "npy"]
    height: int  # as stored; `size` is as shown
    width: int
    channels: int
    dtype: str
    ends: bool  # False if the file may have been cut short, which only decoding can settle
    coding: Literal["plain", "palette", "other"] = "plain"  # "other" is such as CMYK, or white as zero
    alpha: bool = False  # whether the last channel is opacity
    orientation: int = 1  # EXIF's, from 1 to 8
    no_data: float | None = None  # the value that marks a pixel as not measured

    @property
    def size(self) -> tuple[int, int]:
        """The height and width once the image is upright."""
        return (self.width, self.height) if self.orientation >= 5 else (self.height, self.width)

    def as_stored(self) -> "Header":
        return self._replace(orientation=1, no_data=None)


def read_header(path: Location) -> Header:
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
            "and 2.5 GB once decoded. Cut it into parts."
        )
    return header


def undecodable(path: Location) -> InputError:
    return InputError(f"{path}: cannot be decoded (corrupt, cut short, or no PNG, JPEG, TIFF, BMP or NPY). Replace it.")


def tiff_image_axes(series: Any) -> tuple[int, int]:
    """Which axes of a tifffile series are the rows and the columns. Its other axes are bands."""
    shape = series.shape
    # `tifffile.imwrite` stores an array [H, W, C] as H pages of W by C pixels, unless C is 3 or 4.
    if series.axes == "QYX" and shape[2] < min(shape[0], shape[1], _MAX_LAST_BANDS + 1):
        return 0, 1
    return series.axes.index("Y"), series.axes.index("X")


def _parse(file: BinaryIO) -> Header:
    start = file.read(32)
    length = file.seek(0, os.SEEK_END)
    file.seek(max(0, length - 16))
    end = file.read()
    file.seek(0)
    if start.startswith(b"\x89PNG"):
        return _png(file, start, ends=b"IEND" in end)
    if start.startswith(b"\xff\xd8"):
        jpeg = JpegImageFile(file)
        header = Header("jpeg", jpeg.height, jpeg.width, min(3, len(jpeg.getbands())), "uint8", b"\xff\xd9" in end)
        return header._replace(orientation=_exif_orientation(jpeg.info.get("exif")))
    if start.startswith(b"BM"):
        bmp = BmpImageFile(file)
        ends = struct.unpack("<I", start[2:6])[0] == length
        if bmp.mode == "P":
            return Header("bmp", bmp.height, bmp.width, 3, "uint8", ends, "palette")
        return Header("bmp", bmp.height, bmp.width, len(bmp.getbands()), "uint8", ends, alpha=bmp.mode == "RGBA")
    if start.startswith(b"\x93NUMPY"):
        return _npy(file, length)
    return _tiff(file, length)


def _png(file: BinaryIO, start: bytes, ends: bool) -> Header:
    width, height, depth, colour = struct.unpack(">IIBB", start[16:26])
    header = Header("png", height, width, _PNG_CHANNELS[colour], f"uint{max(depth, 8)}", ends, alpha=colour in (4, 6))
    if colour == 3:
        header = header._replace(coding="palette")
    # Pillow decodes the whole image to look for EXIF data, so the chunks before the pixels are searched here.
    file.seek(8)
    while len(chunk := file.read(8)) == 8 and chunk[4:] != b"IDAT":
        length = int.from_bytes(chunk[:4], "big")
        if chunk[4:] == b"eXIf":
            return header._replace(orientation=_exif_orientation(file.read(length)))
        file.seek(length + 4, os.SEEK_CUR)
    return header


def _exif_orientation(block: bytes | None) -> int:
    if not block:
        return 1
    exif = Exif()
    try:
        exif.load(block)
    except (SyntaxError, struct.error):  # viewers show an image with damaged EXIF data as it is stored
        return 1
    return _orientation(exif.get(Tag.Orientation))


def _orientation(value: Any) -> int:
    return int(value) if value in range(1, 9) else 1


def _npy(file: BinaryIO, length: int) -> Header:
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    height, width, channels = shape if len(shape) == 3 else (*shape, 1)
    end = file.tell() + height * width * channels * dtype.itemsize
    return Header("npy", height, width, channels, dtype.name, end <= length)


def _tiff(file: BinaryIO, length: int) -> Header:
    import tifffile  # slow to import, and most datasets have no TIFF

    with tifffile.TiffFile(file) as tiff:
        series: Any = tiff.series[0]
        if series.dataoffset:  # raw pixels in one piece, whose byte count some writers overstate
            end = series.dataoffset + series.nbytes
        else:
            end = max(sum(part) for p in series.pages for part in zip(p.dataoffsets, p.databytecounts, strict=True))
        if end > length:
            raise EOFError  # a decoder would make up the missing pixels
        page = series.keyframe
        height, width = (series.shape[axis] for axis in tiff_image_axes(series))
        header = Header("tiff", height, width, series.size // (height * width), series.dtype.name, True)
        header = header._replace(orientation=_orientation(page.tags.valueof("Orientation")))
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
            return header._replace(channels=3, coding="palette")
        if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
            return header._replace(channels=1, coding="other")
        if no_data := page.tags.valueof("GDAL_NODATA", "").strip():
            header = header._replace(no_data=float(no_data.replace(",", ".")))
        if page.photometric not in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.MINISBLACK):
            return header._replace(channels=3, coding="other")
        return header._replace(alpha=any(page.extrasamples[-1:]))
