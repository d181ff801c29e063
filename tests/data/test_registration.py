import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from fusion_heads.data.io.images import read_array
from fusion_heads.data.registration import onto_reference, project, stretching, warp
from fusion_heads.errors import InputError
from fusion_heads.structures.detections import Detections

MATRIX = np.array([[1.9, 0.1, 6], [-0.08, 2.1, -3], [4e-4, -3e-4, 1]])
REGISTRATION = {"frame": [90, 60], "matrices": {"40x30": MATRIX.tolist()}}


@pytest.mark.parametrize(("dtype", "channels"), [("uint8", 3), ("uint16", 1), ("int16", 2), ("float32", 7)])
def test_warping_is_bilinear_sampling_with_the_mean_outside(dtype, channels):
    image = np.random.default_rng(0).uniform(100, 200, (30, 40, channels)).astype(dtype)
    xs, ys = project(np.linalg.inv(MATRIX), np.dstack(np.meshgrid(np.arange(90), np.arange(60)))).transpose(2, 0, 1)
    bands = image.transpose(2, 0, 1).astype(float)
    expected = [map_coordinates(band, [ys, xs], order=1, mode="grid-constant", cval=band.mean()) for band in bands]
    warped = warp(image, MATRIX, (90, 60))
    assert warped.dtype == dtype
    assert np.abs(warped - np.dstack(expected)).max() < 100 / 32 + 1  # OpenCV may round places to 1/32 of a pixel


def test_a_finer_sensor_is_averaged_and_not_skipped():
    image = np.random.default_rng(0).uniform(size=(24, 32, 1)).astype(np.float32)
    warped = warp(image, stretching((0, 0, 32, 24), (8, 6)), (8, 6))
    assert warped[..., 0] == pytest.approx(image.reshape(6, 4, 8, 4).mean(axis=(1, 3)), abs=1e-5)


def test_a_box_lands_where_its_pixels_do():
    ys, xs = np.mgrid[:30, :40] + 0.5
    blob = (((xs - 20) / 6) ** 2 + ((ys - 14) / 9) ** 2 < 1).astype(np.float32)
    rows, columns = np.nonzero(warp(blob[..., None], MATRIX, (90, 60))[..., 0] > 0.5)
    [box] = onto_reference(Detections([1], [[14, 5, 26, 23]], [0.9], [1]), MATRIX, (90, 60)).boxes
    assert box == pytest.approx([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], abs=1)


def test_variances_follow_their_sides():
    mirrored = np.diag([-2, 3, 1]) + np.array([[0, 0, 98.5], [0, 0, 1], [0, 0, 0]])
    boxes = [[10, 5, 20, 10]]
    moved = onto_reference(Detections([1], boxes, [1], [1], variances=[[1, 2, 3, 4]]), mirrored, (100, 60))
    assert moved.boxes == pytest.approx(np.array([[60, 15, 80, 30]]))
    assert moved.variances == pytest.approx(np.array([[12, 18, 4, 36]]))


@pytest.mark.parametrize(
    ("shape", "size", "message"),
    [((60, 90), None, "is 90x60, but this sensor is registered for images of 40x30"), ((30, 40), (30, 45), "45x30")],
)
def test_a_matrix_is_used_for_no_other_sizes_than_its_own(shape, size, message):
    with pytest.raises(InputError, match=message):
        read_array("thermal", np.zeros(shape, np.uint8), 1, "uint8", size, registration=REGISTRATION)
