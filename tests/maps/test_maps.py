import cv2
import numpy as np
import pytest

from fusion_heads.cli.main import main
from fusion_heads.maps import distance_map, neighbourhood_map, shift_prior_map
from fusion_heads.maps.shifts import random_shift, shifted

SHAPE = (45, 60)


def masks():
    blobs, single = np.zeros((2, *SHAPE), bool)
    blobs[3:20, 2:25] = blobs[30:32, 40:] = blobs[44, 0] = True
    single[7, 50] = True
    speckle = np.random.default_rng(0).random(SHAPE) < 0.01
    return {"blobs": blobs, "one pixel": single, "speckle": speckle, "empty": blobs & False, "full": blobs | True}


def offsets(mask):
    """[H, W, mask pixels, 2]"""
    return np.abs(np.stack(np.indices(mask.shape), axis=2)[:, :, None] - np.argwhere(mask)).astype(float)


@pytest.mark.parametrize("name", masks())
def test_equation_1(name):
    mask = masks()[name]
    nearest = np.linalg.norm(offsets(mask), axis=3).min(axis=2, initial=np.inf)
    wanted = mask.astype(float) if name in ("empty", "full") else 1 - nearest / nearest.max()
    np.testing.assert_allclose(distance_map(mask), wanted, atol=1e-6)


@pytest.mark.parametrize("name", masks())
def test_equation_2(name):
    mask = masks()[name][:: 3 if name == "full" else 1]
    steps = offsets(mask)
    lengths, reach = np.linalg.norm(steps, axis=3), steps.max(axis=3)
    lengths -= lengths.min(axis=2, keepdims=True, initial=1e9)
    for alpha in (0, 0.01, 0.3, 1, 1.9, 5, 60):
        weights = np.exp(-alpha * lengths)
        for radius in (0, 1, 5, 6, 20, 500):
            wanted = (weights * (reach <= radius)).sum(axis=2) / weights.sum(axis=2).clip(min=1)
            got = neighbourhood_map(mask, alpha, radius)
            np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4, err_msg=f"alpha {alpha}, radius {radius}")


def test_the_shift_prior_is_the_mean_of_the_masks_moved_back():
    mask, rng = masks()["blobs"], np.random.default_rng(0)
    draws = [shifted(mask, *random_shift(rng, rng.uniform(0.05, 0.1) * SHAPE[1])) for _ in range(20_000)]
    np.testing.assert_allclose(shift_prior_map(mask), np.mean(draws, axis=0), atol=0.015)


@pytest.mark.parametrize("shift", [(0, 0), (3, -2), (-4, 1), (99, 0), (0, -99)])
def test_a_shift_fills_with_zeros(shift):
    image = np.arange(1, 43).reshape(6, 7)
    wanted = np.roll(np.pad(image, 100), shift, axis=(1, 0))[100:-100, 100:-100]
    np.testing.assert_array_equal(shifted(image, *shift), wanted)


def test_the_command(tmp_path, capsys):
    mask = masks()["blobs"]
    cv2.imwrite(str(tmp_path / "mask.png"), np.dstack([mask * 0, mask * 63, mask * 0, mask * 0 + 255]).astype(np.uint8))
    command = ["probmap", str(tmp_path / "mask.png"), "--method", "neighbourhood", "--radius", "9", "--out"]
    assert main([*command, str(tmp_path / "map.npy")]) == main([*command, str(tmp_path / "map.png")]) == 0
    np.testing.assert_array_equal(np.load(tmp_path / "map.npy"), neighbourhood_map(mask, 1, 9))
    np.testing.assert_allclose(
        cv2.imread(str(tmp_path / "map.png"), 0) / 255, np.load(tmp_path / "map.npy"), atol=0.002
    )
    assert (
        main([*command, str(tmp_path / "mask.png")]) == main([*command, str(tmp_path / "x.png"), "--alpha", "nan"]) == 1
    )
