"""A rig whose thermal camera has another size and view, and shows the same shapes at unrelated brightnesses."""

import cv2
import numpy as np
import pytest
from small_source import YOLO_LINE

from fusion_heads.data.manifest import load_manifest
from fusion_heads.data.registration import camera, corners, project
from fusion_heads.data.tiling import Tiling
from fusion_heads.errors import InputError

FRAME, SENSOR = (480, 270), (200, 160)
MATRIX = cv2.findHomography(corners(SENSOR), np.array([[90.0, 10], [400, 22], [392, 262], [80, 255]]))[0]


def write_rig(small, matrices=(MATRIX,) * 4, seed_of_thermal=0):
    for number, matrix in enumerate(matrices):
        views = []
        for seed in (number, number + seed_of_thermal):
            rng, shapes = np.random.default_rng(seed), np.zeros(FRAME[::-1], np.uint8)
            for shape in range(1, 150):
                outline = rng.integers(0, FRAME) + rng.integers(-35, 35, (3, 2))
                cv2.fillPoly(shapes, [outline], shape)
            views.append(shapes)
        rgb = rng.integers(0, 256, (256, 3), np.uint8)[views[0]]
        heat = cv2.GaussianBlur(rng.integers(20_000, 21_000, 256, np.uint16)[views[1]], (0, 0), 0.8)
        small.put(f"train/rgb/{number}.png", rgb)
        small.put(f"train/ir/{number}.png", cv2.warpPerspective(heat, np.linalg.inv(matrix), SENSOR))
        small.put(f"train/labels/{number}.txt", YOLO_LINE)


def prepared(small, registration=None, **card):
    thermal = {"folder": "ir", "channels": 1, "registration": registration}
    small.prepare(modalities={"rgb": {"folder": "rgb", "channels": 3}, "thermal": thermal}, **card)
    return load_manifest(small.out, "train")


def error_of(manifest):
    """At the sensor's corners, in its own pixels."""
    _, matrix = camera(manifest.modalities["thermal"]["registration"])
    return np.abs(project(np.linalg.inv(MATRIX) @ matrix, corners(SENSOR)) - corners(SENSOR)).max()


def test_sensors_of_different_sizes_are_registered_from_their_frames(small):
    write_rig(small)
    assert error_of(prepared(small)) < 0.5
    assert "estimated from 4 frames, to within 0." in small.said[0]


def test_frames_of_different_moments_give_no_estimate(small):
    write_rig(small, seed_of_thermal=100)
    with pytest.raises(InputError, match=r"no matrix can be estimated.* point pairs"):
        prepared(small)
    assert not small.out.exists()


def test_an_estimate_that_misses_the_asked_accuracy_is_refused_with_what_to_write(small):
    write_rig(small)
    with pytest.raises(InputError, match=r"more than 0\.01.* `registration: \{within: [12]\}`"):
        prepared(small, {"within": 0.01})


def test_a_rig_that_was_moved_is_refused(small):
    write_rig(small, [MATRIX] * 3 + [MATRIX @ [[1, 0, 9], [0, 1, 0], [0, 0, 1]]])
    with pytest.raises(InputError, match="frames from 3 to 3 need another matrix"):
        prepared(small, "estimate")


def test_point_pairs_give_the_matrix_that_the_frames_confirm(small):
    write_rig(small)
    points = np.hstack([corners(SENSOR), project(MATRIX, corners(SENSOR))])
    assert error_of(prepared(small, {"points": points.tolist()})) < 1e-3
    assert "within 0." in small.said[0]


@pytest.mark.parametrize(
    ("registration", "message"),
    [
        (np.linalg.inv(MATRIX).tolist(), "goes the wrong way"),
        ((MATRIX @ [[1, 0, 20], [0, 1, 0], [0, 0, 1]]).tolist(), r"up to 2\d px from where .* The frames give \[\["),
        (MATRIX.T.tolist(), "infinity|outside"),
        ([[1, 2, 0], [2, 4, 0]], "flattens"),
        ([[1, 0, 900], [0, 1, 0]], "outside"),
        ([[1, 0], [0, 1]], "rows of three"),
        ([[1, 0, float("inf")], [0, 1, 0]], "matrix.0.2: expected"),
        ({"points": [[0, 0, 0, 0], [1, 1, 2, 2], [2, 2, 4, 4]]}, "flattens"),
        ({"points": [[0, 0, 0, 0], [99, 0, 99, 0], [0, 99, 0, 99], [99, 99, 99, 99], [50, 40, 90, 9]]}, "pair 5"),
        ({"matrix": [[1, 0, 0], [0, 1, 0]], "within": 3}, "only one of"),
        ("auto", "give estimate, resize"),
    ],
)
def test_a_wrong_registration_is_named_and_nothing_is_written(small, registration, message):
    write_rig(small, [MATRIX] * 2)
    with pytest.raises(InputError, match=message):
        prepared(small, registration)
    assert not small.out.exists()


def test_what_the_sensor_does_not_see_is_left_out_of_the_statistics(small):
    write_rig(small, [MATRIX])
    train = prepared(small, {"matrix": [[1, 0, 0], [0, 1, 0]], "check": False})
    raw = cv2.imread(str(small.root / "train/ir/0.png"), cv2.IMREAD_UNCHANGED)
    assert (train.read(train.images[0], "thermal")[:160, :200, 0] == raw).all()
    assert train.coco["info"]["statistics"]["thermal"]["std"] == pytest.approx([raw.std()], rel=1e-5)


def test_tiles_are_registered_once(small):
    write_rig(small, [MATRIX])
    registration = {"matrix": MATRIX.tolist(), "check": False}
    whole = prepared(small, registration)
    expected = whole.read(whole.images[0], "thermal")[:256, :256]
    tiled = prepared(small, registration, tiling=Tiling(256, 0))
    assert (tiled.read(tiled.images[0], "thermal") == expected).all()
