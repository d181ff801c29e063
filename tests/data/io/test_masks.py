import cv2
import numpy as np
import pytest
from PIL import Image

from fusion_heads.cli.main import main
from fusion_heads.data.io.masks import read_binary_mask, read_class_mask
from fusion_heads.errors import InputError

MASK = np.zeros((48, 64), np.uint8)
MASK[11:21, 13:33] = 1
WHITE, BLACK = np.full_like(MASK, 255), np.zeros_like(MASK)
VIRIDIS = [68, 1, 84, 253, 231, 37]


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(colours)
    return image


def saved(tmp_path, suffix, image):
    path = tmp_path / f"mask.{suffix}"
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path)
    return path


FORMS = {
    "0 and 1": ("png", lambda mask: mask),
    "0 and 255": ("png", lambda mask: 255 * mask),
    "1 bit": ("png", lambda mask: mask > 0),
    "16 bits": ("png", lambda mask: mask.astype(np.uint16)),
    "numbered objects": ("png", lambda mask: mask * (1 + np.arange(64, dtype=np.uint8) // 8)),
    "dark colour": ("png", lambda mask: np.dstack([BLACK, BLACK, 63 * mask])),
    "JPEG": ("jpg", lambda mask: 255 * mask),
    "palette on black": ("png", lambda mask: with_palette(mask, [0, 0, 0, 128, 0, 0])),
    "palette with white first": ("png", lambda mask: with_palette(1 - mask, [255, 255, 255, 0, 0, 0])),
    "palette with no black": ("png", lambda mask: with_palette(mask, VIRIDIS)),
    "palette TIFF": ("tif", lambda mask: with_palette(mask, VIRIDIS)),
    "palette BMP": ("bmp", lambda mask: with_palette(mask, VIRIDIS)),
    "white with alpha": ("png", lambda mask: np.dstack([WHITE, WHITE, WHITE, 255 * mask])),
    "black with alpha": ("png", lambda mask: np.dstack([BLACK, BLACK, BLACK, 255 * mask])),
    "grey with alpha": ("png", lambda mask: np.dstack([WHITE, 255 * mask])),
    "opaque": ("png", lambda mask: np.dstack([255 * mask, BLACK, BLACK, WHITE])),
    "soft floats": ("tif", lambda mask: (0.01 + 0.98 * mask).astype(np.float32)),
    "soft bytes": ("png", lambda mask: 2 + 251 * mask),
    "soft with noise": ("png", lambda mask: 180 * mask + np.random.default_rng(0).integers(0, 40, mask.shape, "u1")),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("mask", [MASK, BLACK], ids=["object", "empty"])
def test_every_form_of_a_mask_gives_its_pixels(tmp_path, form, mask):
    suffix, draw = FORMS[form]
    np.testing.assert_array_equal(read_binary_mask(saved(tmp_path, suffix, draw(mask))), mask > 0, strict=True)


def test_a_smoothed_mask_is_cut_half_way_down_its_edge(tmp_path):
    smooth = cv2.GaussianBlur(255 * MASK, (0, 0), 1.5)
    np.testing.assert_array_equal(read_binary_mask(saved(tmp_path, "png", smooth)), smooth > 127)


@pytest.mark.parametrize(
    ("suffix", "image", "message"),
    [
        ("jpg", 3 * MASK, "too faint"),
        ("png", with_palette(MASK, VIRIDIS).convert("RGB"), "no black background"),
        ("tif", (8.0 * MASK - 4).astype(np.float32), "from -4 to 4"),
    ],
)
def test_a_mask_that_cannot_be_told_from_its_background_is_refused(tmp_path, suffix, image, message):
    with pytest.raises(InputError, match=rf"mask\.{suffix}: .*{message}"):
        read_binary_mask(saved(tmp_path, suffix, image))


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
def test_class_numbers_are_a_palettes_indices(tmp_path, suffix):
    path = saved(tmp_path, suffix, with_palette(MASK, VIRIDIS))
    np.testing.assert_array_equal(read_class_mask(path, numbered=True)[..., 0], MASK)


@pytest.mark.parametrize(
    ("suffix", "image", "message"), [("jpg", MASK, "JPEG blends"), ("tif", 0.9 * MASK.astype("f4"), "fractions")]
)
def test_class_numbers_that_were_blended_are_refused(tmp_path, suffix, image, message):
    with pytest.raises(InputError, match=message):
        read_class_mask(saved(tmp_path, suffix, image), numbered=True)


def test_probmap_reads_a_mask_as_prepare_does(tmp_path):
    path = saved(tmp_path, "png", np.dstack([WHITE, WHITE, WHITE, 255 * MASK]))
    assert main(["probmap", str(path), "--method", "distance", "--out", str(tmp_path / "map.npy")]) == 0
    np.testing.assert_array_equal(np.load(tmp_path / "map.npy") == 1, MASK > 0)
