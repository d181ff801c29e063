import struct
import zlib
from itertools import product

import cv2
import numpy as np
import pytest
import tifffile

from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import check_header, read_image
from fusion_heads.errors import InputError

WRITERS = {
    "png": lambda path, image: cv2.imwrite(str(path), image[..., ::-1]),
    "npy": lambda path, image: np.save(path, image),
    "big-endian.npy": lambda path, image: np.save(path, np.asfortranarray(image.astype(image.dtype.newbyteorder(">")))),
    "tif": lambda path, image: tifffile.imwrite(
        path, image.squeeze(), photometric="minisblack", planarconfig="contig", compression="lzw"
    ),
    "planes.tif": lambda path, image: tifffile.imwrite(
        path, image.transpose(2, 0, 1).squeeze(), photometric="minisblack", planarconfig="separate"
    ),
    "pages.tif": lambda path, image: tifffile.imwrite(path, image.transpose(2, 0, 1), photometric="minisblack"),
}


def noise(channels, dtype):
    return np.random.default_rng(0).integers(0, 256 if dtype == "uint8" else 65536, (20, 30, channels)).astype(dtype)


@pytest.mark.parametrize(
    ("suffix", "channels", "dtype"),
    [
        *product(["png"], [1, 3], ["uint8", "uint16"]),
        *product(list(WRITERS)[1:], [1, 2, 3, 4, 7], ["uint8", "uint16", "float32"]),
    ],
)
def test_every_value_survives_and_a_cut_file_is_named(tmp_path, suffix, channels, dtype):
    path, image = tmp_path / f"frame.{suffix}", noise(channels, dtype)
    WRITERS[suffix](path, image)
    assert read_header(path)[1:6] == (20, 30, channels, dtype, True)
    order = [2, 1, 0] if channels == 3 else slice(None)
    np.testing.assert_array_equal(read_image(path, channels, dtype), image[..., order], strict=True)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"frame.{suffix}"):
        check_header(path, read_header(path), channels, dtype, None)


@pytest.mark.parametrize("compression", [None, "lzw", "packbits", "jpeg"])
@pytest.mark.parametrize("layout", [{}, {"rowsperstrip": 8}, {"tile": (16, 16)}])
def test_a_tiff_that_lacks_its_last_pixels_is_not_filled_in(tmp_path, compression, layout):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(1, "uint8")[..., 0], compression=compression, **layout)
    assert read_image(path, 1, "uint8").shape == (20, 30, 1)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"a\.tif: .*cut short"):
        read_image(path, 1, "uint8")


def test_a_tiff_whose_strip_was_partly_zeroed_is_not_filled_in(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise(1, "uint8")[..., 0], compression="packbits")
    path.write_bytes(path.read_bytes()[:-200] + bytes(200))
    with pytest.raises(InputError, match=r"a\.tif: .*corrupt"):
        read_image(path, 1, "uint8")


def test_a_raw_tiff_with_an_overstated_byte_count_is_whole(tmp_path):
    path, image = tmp_path / "a.tif", noise(1, "uint16")
    tifffile.imwrite(path, image[..., 0])
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["StripByteCounts"].overwrite(2 * image.nbytes)
    np.testing.assert_array_equal(read_image(path, 1, "uint16"), image)


def test_a_colour_tiff_reads_as_a_png_does(tmp_path):
    for suffix in ("png", "tif", "bmp"):
        cv2.imwrite(str(tmp_path / f"frame.{suffix}"), noise(3, "uint8"))
        np.testing.assert_array_equal(read_image(tmp_path / f"frame.{suffix}", 3, "uint8"), noise(3, "uint8"))


def test_a_jpeg_with_a_trailer_is_whole(tmp_path):
    (tmp_path / "a.jpg").write_bytes(cv2.imencode(".jpg", noise(3, "uint8"))[1].tobytes() + b"camera data" * 9)
    header = read_header(tmp_path / "a.jpg")
    assert not header.ends
    check_header(tmp_path / "a.jpg", header, 3, "uint8", (20, 30))


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path, monkeypatch):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk)))
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(InputError, match=r"a\.png: is 30000x30000 .* limit"):
        read_image(tmp_path / "a.png", 3, "uint8")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([[{}]]), "holds object"),
        (np.full((2, 2), np.nan, np.float32), "NaN"),
        (np.zeros(5), "cannot be decoded"),
    ],
)
def test_arrays_that_are_no_images(tmp_path, array, message):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=message):
        read_image(tmp_path / "a.npy", 1, "float32")
