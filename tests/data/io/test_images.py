import struct
import zlib
from itertools import product

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import check_header, read_array, read_image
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


def with_orientation(path, image, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image.save(path, exif=exif)
    return path


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("suffix", "mode"), [("jpg", "RGB"), ("png", "RGB"), ("tif", "RGB"), ("tif", "P")])
def test_an_image_is_turned_as_pillow_shows_it(tmp_path, suffix, mode, orientation):
    image = Image.fromarray(noise(3, "uint8")).convert(mode)
    stored = read_image(with_orientation(tmp_path / f"stored.{suffix}", image, 1), 3, "uint8")
    with Image.open(with_orientation(tmp_path / "reference.png", Image.fromarray(stored), orientation)) as reference:
        shown = np.asarray(ImageOps.exif_transpose(reference))
    path = with_orientation(tmp_path / f"a.{suffix}", image, orientation)
    np.testing.assert_array_equal(read_image(path, 3, "uint8"), shown)
    assert check_header(path, read_header(path), 3, "uint8") == shown.shape[:2]


def test_as_stored_leaves_an_image_unturned(tmp_path):
    path = with_orientation(tmp_path / "a.png", Image.fromarray(noise(3, "uint8")), 6)
    np.testing.assert_array_equal(read_image(path, 3, "uint8", as_stored=True)[..., ::-1], noise(3, "uint8"))
    with pytest.raises(InputError, match=r"a\.png: its EXIF orientation .* as_stored: true"):
        check_header(path, read_header(path), 3, "uint8", (20, 30))


def with_no_data(path, image, no_data):
    tifffile.imwrite(path, image, extratags=[(42113, "s", 0, no_data, True)])
    return path


@pytest.mark.parametrize(
    ("dtype", "declared", "stored"),
    [
        ("float32", "-9999", -9999),
        ("float32", "nan", np.nan),
        ("float32", "-3.40282e+38", np.finfo(np.float32).min),
        ("int16", "-32768", -32768),
        ("uint16", "0", 0),
    ],
)
def test_declared_no_data_becomes_the_mean_of_the_rest(tmp_path, caplog, dtype, declared, stored):
    path = with_no_data(tmp_path / "a.tif", np.array([[10, 20], [30, stored]], dtype), declared)
    assert read_image(path, 1, dtype)[..., 0].tolist() == [[10, 20], [30, 20]]
    assert read_image(path, 1, dtype, masked=True)[..., 0].tolist() == [[10, 20], [30, None]]
    assert not caplog.records


def test_a_pure_colour_is_not_taken_for_no_data(tmp_path):
    path = with_no_data(tmp_path / "a.tif", np.array([[[200, 0, 0], [0, 0, 100], [0, 0, 0]]], np.uint8), "0")
    assert read_image(path, 3, "uint8")[0, :, ::-1].tolist() == [[200, 0, 0], [0, 0, 100], [100, 0, 50]]


@pytest.mark.parametrize("channels", [2, 5, 12])
def test_a_tiff_of_an_array_with_its_bands_last(tmp_path, channels):
    tifffile.imwrite(tmp_path / "a.tif", noise(channels, "float32"))
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif", channels, "float32"), noise(channels, "float32"))


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(("mode", "channels"), [("LA", 1), ("LA", 3), ("L", 3), ("RGBA", 1)])
def test_grey_is_read_with_or_without_alpha_as_one_channel_or_three(tmp_path, suffix, mode, channels):
    path, grey = tmp_path / f"a.{suffix}", noise(1, "uint8")
    Image.fromarray(grey[..., 0]).convert(mode).save(path)
    check_header(path, read_header(path), channels, "uint8")
    np.testing.assert_array_equal(read_image(path, channels, "uint8"), grey.repeat(channels, axis=2))


def test_a_second_band_is_not_taken_for_alpha(tmp_path):
    np.save(tmp_path / "a.npy", noise(2, "uint8"))
    with pytest.raises(InputError, match="has 2 channel"):
        read_image(tmp_path / "a.npy", 1, "uint8")


def test_four_bands_of_a_png_keep_their_order(tmp_path):
    Image.fromarray(noise(4, "uint8")).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_image(tmp_path / "a.png", 4, "uint8"), noise(4, "uint8"))


def test_an_array_reads_as_its_file_does(tmp_path):
    np.save(tmp_path / "a.npy", noise(5, "uint8"))
    for read, source in ((read_image, [tmp_path / "a.npy"]), (read_array, ["array", noise(5, "uint8")])):
        np.testing.assert_array_equal(read(*source, 3, "uint8", bands=[4, 0, 1]), noise(5, "uint8")[..., [1, 0, 4]])


def test_one_coloured_hot_spot_in_a_grey_picture_is_refused(tmp_path):
    picture = noise(1, "uint8").repeat(3, axis=2)
    picture[5, 7] = [255, 0, 0]
    Image.fromarray(picture).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"a\.png: .* raw temperatures as a 16-bit TIFF"):
        read_image(tmp_path / "a.png", 1, "uint8")
    assert read_image(tmp_path / "a.png", 1, "uint8", bands=[0])[5, 7] == 255
