import numpy as np
import pytest
from scipy import ndimage

from fusion_heads.errors import InputError
from fusion_heads.maps.misalignment import Misalignment


def grid():
    """Sixteen squares of category 2, far enough apart to stay apart."""
    packed = np.zeros((400, 400), np.uint16)
    for y in range(50, 400, 100):
        for x in range(50, 400, 100):
            packed[y - 2 : y + 3, x - 2 : x + 3] = 0b10
    return packed


def offsets(mask):
    parts, count = ndimage.label(mask)
    return np.array(ndimage.center_of_mass(mask, parts, range(1, count + 1))).reshape(-1, 2) % 100 - 50


def test_objects_move_together_unless_each_is_to_move_on_its_own():
    together, apart = (offsets(Misalignment(fault=fault).apply(grid(), 3, 1)[2]) for fault in (None, "each-object"))
    assert (len(together), len(np.unique(together, axis=0))) == (16, 1)
    assert len(np.unique(apart, axis=0)) == 16
    assert (abs(np.linalg.norm(apart, axis=1) - 30) < 10.8).all()


def test_a_quarter_of_the_objects_go_missing_and_as_many_are_false():
    frames = [Misalignment((0, 0), "missing-and-false").apply(grid(), 3, frame) for frame in range(150)]
    kept = np.mean([masks[2][50::100, 50::100].sum() for masks in frames])
    assert kept == pytest.approx(12, abs=0.5)
    assert np.mean([len(offsets(masks[2])) for masks in frames]) - kept == pytest.approx(4, abs=0.5)
    assert np.mean([len(masks) - 1 for masks in frames]) == pytest.approx(0.2, abs=0.1)


def test_another_images_masks_are_fitted_to_the_frame():
    other = Misalignment((0, 0), "other-image")
    masks = other.apply(grid(), 3, 1, lambda rng: np.full((7, 9), 0b100, np.uint16))
    assert [(label, mask.shape, mask.all()) for label, mask in masks.items()] == [(3, (400, 400), True)]
    with pytest.raises(InputError, match="needs a dataset"):
        other.apply(grid(), 3, 1)


@pytest.mark.parametrize("options", [{"shift": 0.1}, {"shift": (0.2, 0.1)}, {"fault": "blurred"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=f"maps.{next(iter(options))}"):
        Misalignment(**options)
