"""Estimating the matrix between two sensors of a fixed rig, from the edges that their frames share.

Brightness says little across sensors, but an edge has the same direction in both, whichever side is brighter. One
frame has few such edges. The rig is the same in all of them, so their correlations are added up.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.registration import Extent, corners, grid, is_seen, magnification, project, stretching

WORKING_SIDE = 640  # the longer side of the view that both sensors share, at the finest level
_SEARCH_SIDE, _SEARCH_FRAMES = 72, 12
_ZOOMS = 1.09 ** np.arange(-12, 13)  # the width of the sensor's view, against the reference's
_TURNS = (-10, -5, 0, 5, 10)  # degrees
_CANDIDATES = 4
_GROUPS = 8  # runs of consecutive frames, which are resampled to measure the doubt
_RESAMPLES = 60
_FEWEST_PATCHES = 8
_LARGEST_ERROR = 10  # pixels of the finest view. Patches that are further off are lost, so they would not be counted.
_AGREEING = 0.6  # of the patches must agree with a matrix. Frames of different moments reach about 0.3.


class Sample(NamedTuple):
    """One sensor's frames, in grey. They may have been shrunk from `extent`, the size of its files."""

    images: Sequence[np.ndarray]
    extent: Extent


class Estimate(NamedTuple):
    matrix: np.ndarray
    misfit: float  # how far it misses one patch in twenty, in pixels of the coarser sensor
    doubt: float  # how far other frames and patches would move it at the worst corner, in the same pixels
    moved: Sequence[int] = ()  # a run of the sample's frames that agree on another matrix

    @property
    def error(self) -> float:
        """How far from its place in the reference a point of the shared view may land."""
        return self.misfit + self.doubt


class Patches(NamedTuple):
    """How square patches of the shared view correlate between the sensors, at every shift."""

    centres: np.ndarray  # [P, 2] in the view
    correlations: np.ndarray  # [groups, P, side, side], with no shift in the middle
    to_view: np.ndarray  # the matrix from the reference to the view
    sensor_to_view: np.ndarray
    pixel: float  # of the view, in pixels of the coarser sensor

    @property
    def tolerance(self) -> float:
        """Half of the shifts' reach, which one patch in five meets by chance."""
        return (self.correlations.shape[-1] - 1) / 4


def shrunk_to_grey(image: np.ndarray) -> np.ndarray:
    """[h, w] float32 from [H, W, C], with no more pixels than an estimate can use."""
    grey = image.astype(np.float32) @ np.full(image.shape[2], 1 / image.shape[2], np.float32)
    scale = 2 * WORKING_SIDE / max(grey.shape)
    return _resized(grey, (scale, scale)) if scale < 1 else grey


def estimate(reference: Sample, sensor: Sample, guesses: Sequence[np.ndarray] = ()) -> Estimate | None:
    """None if the frames agree on no matrix at all. `guesses` are tried beside the best ones of a search."""
    result, strays = _estimate(reference, sensor, guesses)
    if result is None:
        return None
    for run in strays:  # too dark to tell, or the rig was not as in the other frames
        own, _ = _estimate(_chosen(reference, run), _chosen(sensor, run), ())
        if own and distance(result.matrix, own.matrix, sensor.extent, reference.extent) > result.error + own.error:
            return result._replace(moved=run)
    return result


def _chosen(sample: Sample, indices: Iterable[int]) -> Sample:
    return Sample([sample.images[index] for index in indices], sample.extent)


def _runs(count: int) -> list[list[int]]:
    return [run.tolist() for run in np.array_split(np.arange(count), min(_GROUPS, count))]


def _estimate(
    reference: Sample, sensor: Sample, guesses: Sequence[np.ndarray]
) -> tuple[Estimate | None, list[list[int]]]:
    """The estimate, and the runs of frames whose patches lie elsewhere."""
    few = np.unique(np.linspace(0, len(sensor.images) - 1, _SEARCH_FRAMES).round().astype(int))
    few_reference, few_sensor = _chosen(reference, few), _chosen(sensor, few)
    starts = [*guesses, *_search(few_reference, few_sensor)]
    coarse = [fit for start in starts if (fit := _refined(few_reference, few_sensor, start, (160, 160), 32))]
    if not coarse:
        return None, []
    matrix = max(coarse, key=lambda fit: (fit[1] < 1.5).sum())[0]
    fine = _refined(reference, sensor, matrix, (320, WORKING_SIDE, WORKING_SIDE), 64)
    if fine is None:
        return None, []
    matrix, misses, patches = fine
    agrees = misses < patches.tolerance
    if agrees.mean() < _AGREEING:
        return None, []
    doubt = _doubt(patches, matrix, sensor.extent, reference.extent)
    misfit = float(np.quantile(misses[agrees], 0.95) * patches.pixel)
    if not misfit + doubt <= _LARGEST_ERROR * max(patches.pixel, 1):
        return None, []
    shifts = best_shifts(patches.correlations.sum(axis=0))
    strays = []
    for run, correlations in zip(_runs(len(sensor.images)), patches.correlations, strict=True):
        is_near = np.linalg.norm(best_shifts(correlations) - shifts, axis=1) < patches.tolerance / 4
        if is_near.mean() < 1 / 3:
            strays.append(run)
    return Estimate(matrix / matrix[2, 2], misfit, doubt), strays


def distance(matrix: np.ndarray, other: np.ndarray, extent: Extent, frame: Extent) -> float:
    """How far `other` is from `matrix` at worst in the view that both sensors share, in pixels of the coarser."""
    points = _shared_points(matrix, extent, frame)
    apart = project(other @ np.linalg.inv(matrix), points) - points
    return float(np.linalg.norm(apart / np.maximum(magnification(matrix, extent), 1), axis=1).max(initial=0))


def _shared_points(matrix: np.ndarray, extent: Extent, frame: Extent) -> np.ndarray:
    points = grid(frame)
    return points[is_seen(matrix, extent, points)]


def _edges(image: np.ndarray) -> np.ndarray:
    """[H, W] complex: twice the angle of the gradient, with a length that nears 1 at any clear edge."""
    smooth = cv2.GaussianBlur(image, (0, 0), 0.8)
    dx, dy = cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    energy = dx * dx + dy * dy
    energy += 2 * np.sqrt(energy).mean() ** 2 + np.float32(1e-30)
    return cv2.merge([(dx * dx - dy * dy) / energy, 2 * dx * dy / energy]).view(np.complex64)[..., 0]


def _resized(image: np.ndarray, scale: Sequence[float]) -> np.ndarray:
    width, height = np.maximum(np.round(np.multiply(image.shape[::-1], scale)), 2).astype(int).tolist()
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def _shrunk(sample: Sample, longer_side: int) -> Sample:
    scale = min(1, longer_side / max(sample.images[0].shape))
    return Sample([_resized(image, (scale, scale)) for image in sample.images], sample.extent)


def _edges_in_view(sample: Sample, to_view: np.ndarray, view: Extent) -> Iterator[np.ndarray]:
    """Each frame's edges, and 0 where the sensor does not see. `to_view` is from the pixels of its files."""
    held = np.divide(sample.images[0].shape[::-1], sample.extent)
    scale = np.minimum(magnification(to_view, sample.extent) / held, 1)
    inside = None
    for image in sample.images:
        small = _resized(image, scale) if scale.min() < 0.7 else image  # or sampling would skip pixels
        matrix = to_view @ stretching((0, 0, *small.shape[::-1]), sample.extent)
        if inside is None:
            inside = cv2.warpPerspective(np.ones(small.shape, np.uint8), matrix, view, flags=cv2.INTER_NEAREST)
            inside = cv2.erode(inside, np.ones((3, 3), np.uint8))
        yield inside * _edges(cv2.warpPerspective(small, matrix, view, borderMode=cv2.BORDER_REPLICATE))


def _search(reference: Sample, sensor: Sample) -> list[np.ndarray]:
    """The best few matrices among zooms and turns, each at its best shift."""
    reference, sensor = _shrunk(reference, 2 * _SEARCH_SIDE), _shrunk(sensor, 2 * _SEARCH_SIDE)
    (width, height), (own_width, own_height) = reference.extent, sensor.extent
    # Pixels are square, or both images show about the same view, or an export has squeezed the reference to a square.
    aspects = [1, height / width * own_width / own_height, *((4 / 3, 16 / 9) if width == height else ())]
    aspects = [aspect for i, aspect in enumerate(aspects) if all(abs(aspect / a - 1) > 0.04 for a in aspects[:i])]
    view = (_SEARCH_SIDE, _SEARCH_SIDE)
    padded = (fft.next_fast_len(_SEARCH_SIDE * 4 // 3),) * 2

    def spectra(sample: Sample, to_view: np.ndarray) -> np.ndarray:
        edges = np.stack(list(_edges_in_view(sample, to_view, view)))
        seen = edges.any(axis=0)
        edges -= seen * edges.sum(axis=(1, 2), keepdims=True) / np.float32(max(seen.sum(), 1))
        return fft.fft2(edges, padded)

    scored = []
    for zoom in _ZOOMS:
        scale = _SEARCH_SIDE / max(width, height) / min(zoom, 1)  # the narrower of the two views fills the search
        to_view = _about_centres(np.eye(2) * scale, reference.extent, view)
        target = spectra(reference, to_view)
        for aspect, degrees in itertools.product(aspects, _TURNS):
            turn = cv2.getRotationMatrix2D((0, 0), degrees, scale * zoom * width / own_width)[:, :2]
            own_to_view = _about_centres(np.diag([1, aspect]) @ turn, sensor.extent, view)
            correlation = fft.fftshift(fft.ifft2((target * spectra(sensor, own_to_view).conj()).sum(axis=0)).real)
            correlation -= cv2.GaussianBlur(correlation, (0, 0), 3)  # a true match is a sharp peak
            shift = np.eye(3)
            shift[:2, 2] = np.subtract(np.unravel_index(correlation.argmax(), padded)[::-1], padded[0] // 2)
            scored.append((correlation.max(), np.linalg.inv(to_view) @ shift @ own_to_view))
    return [matrix for _, matrix in sorted(scored, key=lambda entry: -entry[0])[:_CANDIDATES]]


def _about_centres(linear: np.ndarray, extent: Extent, view: Extent) -> np.ndarray:
    """The matrix with this 2x2 part that puts the image's centre at the view's."""
    matrix = np.eye(3)
    matrix[:2, :2] = linear
    matrix[:2, 2] = corners(view).mean(axis=0) - linear @ corners(extent).mean(axis=0)
    return matrix


def _refined(
    reference: Sample, sensor: Sample, matrix: np.ndarray, view_sides: Sequence[int], patch_side: int
) -> tuple[np.ndarray, np.ndarray, Patches] | None:
    """The matrix after a correction at each size of view, how far it misses each of the last patches, and those."""
    for view_side in view_sides:
        patches = correlated_patches(reference, sensor, matrix, view_side, patch_side)
        if patches is None:
            return None
        fit = _correction(patches.centres, best_shifts(patches.correlations.sum(axis=0)), patches.tolerance)
        if fit is None:
            return None
        matrix = np.linalg.inv(patches.to_view) @ fit[0] @ patches.sensor_to_view
    assert patches is not None and fit is not None
    return matrix, fit[1], patches


def correlated_patches(
    reference: Sample, sensor: Sample, matrix: np.ndarray, view_side: int, side: int
) -> Patches | None:
    shared = _shared_points(matrix, sensor.extent, reference.extent)
    if len(shared) < 0.02 * len(grid(reference.extent)):
        return None
    low, high = shared.min(axis=0), shared.max(axis=0) + 1
    coarser = np.maximum(magnification(matrix, sensor.extent), 1)
    pixels = (high - low) / coarser
    width, height = np.maximum(pixels * view_side / pixels.max(), 2 * side).astype(int).tolist()
    to_view = stretching((*low, *high), (width, height))
    lefts, tops = (np.linspace(0, own - side, round(1.5 * own / side)).astype(int) for own in (width, height))
    origins = np.array(list(itertools.product(lefts, tops)))
    origins = origins[is_seen(to_view @ matrix, sensor.extent, origins + side / 2)]

    def spectra(edges: np.ndarray) -> np.ndarray:
        return fft.fft2(np.stack([edges[y : y + side, x : x + side] for x, y in origins]))

    if len(origins) < _FEWEST_PATCHES:
        return None
    targets = _edges_in_view(reference, to_view, (width, height))
    edges = _edges_in_view(sensor, to_view @ matrix, (width, height))
    products = (spectra(target) * spectra(own).conj() for target, own in zip(targets, edges, strict=True))
    sums = np.array([sum(itertools.islice(products, len(run))) for run in _runs(len(sensor.images))])
    reach = slice(side // 4, side - side // 4 + 1)
    correlations = fft.fftshift(fft.ifft2(sums).real, axes=(2, 3))[..., reach, reach]
    return Patches(origins + (side - 1) / 2, correlations, to_view, to_view @ matrix, pixels.max() / view_side)


def best_shifts(correlations: np.ndarray) -> np.ndarray:
    """[P, 2] for correlations [P, side, side]; NaN where the best is at the rim, and so no peak."""
    count, side, _ = correlations.shape
    ys, xs = np.unravel_index(correlations.reshape(count, -1).argmax(axis=1), (side, side))
    rows = np.flatnonzero((np.minimum(xs, ys) > 0) & (np.maximum(xs, ys) < side - 1))
    xs, ys = xs[rows], ys[rows]
    before = np.column_stack([correlations[rows, ys, xs - 1], correlations[rows, ys - 1, xs]])
    after = np.column_stack([correlations[rows, ys, xs + 1], correlations[rows, ys + 1, xs]])
    peak = correlations[rows, ys, xs][:, None]
    fraction = (after - before) / np.maximum(2 * (2 * peak - before - after), 1e-9)  # the top of a parabola
    shifts = np.full((count, 2), np.nan)
    shifts[rows] = np.column_stack([xs, ys]) - side // 2 + fraction
    return shifts


def _correction(starts: np.ndarray, shifts: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray] | None:
    """The matrix that moves most patches by their shifts, and [P] how far it misses each one.

    Real lenses bend the field of shifts by some pixels. A tight tolerance would fit whichever part of it is flattest.
    """
    ends = starts + shifts
    agrees = np.isfinite(ends[:, 0])
    for method in (cv2.RANSAC, 0, 0, 0):
        if agrees.sum() < _FEWEST_PATCHES:
            return None
        matrix, _ = cv2.findHomography(starts[agrees], ends[agrees], method, tolerance)
        if matrix is None:
            return None
        misses = np.nan_to_num(np.linalg.norm(project(matrix, starts) - ends, axis=1), nan=np.inf)
        agrees = misses < tolerance
        if method == 0 and agrees.any():
            agrees = misses < np.clip(4 * np.median(misses[agrees]), 1, tolerance)
    return matrix, misses


def _doubt(patches: Patches, matrix: np.ndarray, extent: Extent, frame: Extent) -> float:
    """How far the estimate typically moves at its worst point, when runs of frames and patches are drawn anew."""
    rng = np.random.default_rng(0)
    groups, count = patches.correlations.shape[:2]
    to_reference = np.linalg.inv(patches.to_view)
    distances = []
    for _ in range(_RESAMPLES):
        weights = np.bincount(rng.integers(groups, size=groups), minlength=groups).astype(np.float32)
        shifts = best_shifts(np.tensordot(weights, patches.correlations, 1))
        chosen = rng.integers(count, size=count)
        fit = _correction(patches.centres[chosen], shifts[chosen], patches.tolerance)
        if fit is None:
            return np.inf
        distances.append(distance(matrix, to_reference @ fit[0] @ patches.sensor_to_view, extent, frame))
    return float(np.median(distances))
