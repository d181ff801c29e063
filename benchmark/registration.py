"""How far an estimated registration is from a known one, on real MSRS pairs by day and by night.

    python benchmark/registration.py path/to/msrs391 --out benchmark/registration.json

Each trial warps the thermal frames by a random homography to 640x512 and estimates it back. MSRS's own frames are some
pixels apart, mostly through their lenses, so the homography is not the whole truth. The "straightened" trials first
take that away, as measured on the frames that no trial uses. In the "unrelated" ones, no pair shows one moment.
"""

import argparse
import itertools
import json
from pathlib import Path

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from fusion_heads.data.registration import corners
from fusion_heads.data.registration_estimate import Sample, best_shifts, correlated_patches, distance, estimate
from fusion_heads.files import write_text

FRAME, SENSOR = (640, 480), (640, 512)
TRIALS = {"as published": 10, "straightened": 10, "unrelated": 3}  # by day, and again by night
FRAMES = 30
TOLERANCES = (2, 8)


def read_pairs(paths):
    rgb = [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).astype(np.float32) for path in paths]
    thermal = [cv2.imread(str(path.parents[1] / "ir" / path.name), cv2.IMREAD_GRAYSCALE) for path in paths]
    return rgb, [image.astype(np.float32) for image in thermal]


def straightening(paths):
    """[H, W, 2] where in the thermal frame each pixel of the colour frame typically is."""
    rgb, thermal = read_pairs(paths)
    patches = correlated_patches(Sample(rgb, FRAME), Sample(thermal, FRAME), np.eye(3), 640, 64)
    shifts = best_shifts(patches.correlations.sum(axis=0))
    found = np.isfinite(shifts[:, 0])
    field = RBFInterpolator(patches.centres[found], shifts[found], smoothing=1000)
    pixels = np.dstack(np.meshgrid(np.arange(FRAME[0]), np.arange(FRAME[1])))
    return (pixels - field(pixels.reshape(-1, 2)).reshape(pixels.shape)).astype(np.float32)


def random_matrix(rng):
    """A view of 70 to 110% of the frame, turned by up to 5 degrees, with each corner moved by up to 25 px."""
    turn = cv2.getRotationMatrix2D((320, 240), rng.uniform(-5, 5), rng.uniform(0.7, 1.1))
    view = corners(FRAME) @ turn[:, :2].T + turn[:, 2] + rng.uniform(-25, 25, 2) + rng.uniform(-25, 25, (4, 2))
    return cv2.findHomography(corners(SENSOR), view)[0]


def trial(kind, paths, places, rng):
    rgb, thermal = read_pairs(paths)
    if kind == "straightened":
        thermal = [
            cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for image in thermal
        ]
    if kind == "unrelated":
        thermal = thermal[FRAMES // 2 :] + thermal[: FRAMES // 2]
    matrix = random_matrix(rng)
    warped = [cv2.warpPerspective(image, np.linalg.inv(matrix), SENSOR) for image in thermal]
    result = estimate(Sample(rgb, FRAME), Sample(warped, SENSOR))
    if result is None or result.moved:
        return {"stated": None, "error": None}
    return {"stated": round(result.error, 2), "error": round(distance(matrix, result.matrix, SENSOR, FRAME), 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("msrs", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    paths = sorted(args.msrs.glob("*/vi/*"), key=lambda path: path.name)
    places = straightening(paths[::3])
    rng, rows = np.random.default_rng(0), []
    for kind, time in itertools.product(TRIALS, ("day", "night")):
        pool = [path for index, path in enumerate(paths) if index % 3 and path.stem[-1] == time[0].upper()]
        own = []
        for number in range(TRIALS[kind]):
            chosen = np.sort(rng.choice(len(pool), FRAMES, replace=False))
            if number % 2:  # consecutive frames, which show few places
                chosen = np.arange(FRAMES) + rng.integers(len(pool) - FRAMES)
            own.append({"pairs": kind, "time": time} | trial(kind, [pool[index] for index in chosen], places, rng))
        rows += own
        for within in TOLERANCES:
            errors = [row["error"] for row in own if row["stated"] is not None and row["stated"] <= within]
            print(
                f"{kind}, {time}, within {within}: {len(own) - len(errors)} refused, {len(errors)} accepted, "
                f"{sum(error > within for error in errors)} wrong; worst {max(errors, default=0):.1f} px",
                flush=True,
            )
    write_text(args.out, "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    main()
