import numpy as np
import pytest
from scipy import ndimage

from fusion_heads.errors import InputError
from fusion_heads.maps.misalignment import Misalignment
from fusion_heads.maps.shifts import SHIFT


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
    together, apart = (offsets(Misalignment(SHIFT, fault).apply(grid(), 3, 1)[2]) for fault in (None, "each-object"))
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


def test_by_default_nothing_moves():
    np.testing.assert_array_equal(Misalignment().apply(grid(), 3, 1)[2], grid() > 0)


def test_realistic_masks_lie_near_their_objects_on_a_coarse_grid():
    packed = np.kron(grid()[::2, ::2], np.ones((4, 4), np.uint16))[:512, :512]
    mask = Misalignment(fault="realistic").apply(packed, 3, 1)[2]
    np.testing.assert_array_equal(mask, np.kron(mask[::4, ::4], np.ones((4, 4), bool)))
    near = ndimage.binary_dilation(packed, iterations=14)
    assert (mask & (packed > 0)).sum() < (mask & near).sum() > 0.5 * mask.sum()


@pytest.mark.parametrize(
    ("fault", "kept"),
    [("half-wrong", [0.5, 0.5]), ("missing-layers", [0.5, 0.5]), ("one-layer", [1, 0]), ("empty", [0, 0])],
)
def test_a_fault_leaves_each_layer_in_its_share_of_the_frames(fault, kept):
    both, neither = np.full((4, 4), 0b11, np.uint16), np.zeros((4, 4), np.uint16)
    frames = [Misalignment(fault=fault).apply(both, 2, frame, lambda rng: neither) for frame in range(300)]
    assert [np.mean([layer in masks for masks in frames]) for layer in (1, 2)] == pytest.approx(kept, abs=0.08)
