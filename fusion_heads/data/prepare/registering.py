"""Each modality's registration: as its card gives it, checked against the frames, or estimated from them."""

import json
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.io.headers import read_header
from fusion_heads.data.io.images import read_image
from fusion_heads.data.io.pairing import in_natural_order
from fusion_heads.data.manifest_schema import PixelFormat, Registration
from fusion_heads.data.prepare.card import Card, RegistrationEntry
from fusion_heads.data.prepare.discovery import Frame, Say
from fusion_heads.data.registration import Extent, corners, grid, is_seen, project, size_key, stretching
from fusion_heads.errors import InputError

if TYPE_CHECKING:
    from fusion_heads.data.registration_estimate import Estimate, Sample

SAMPLE = 48  # frames that an estimate rests on
_LEAST_COVERED = 0.05  # of the reference, by the sensor
_LEAST_WRONG = 10  # pixels. A matrix that was calibrated for another distance may be this far from the frames' own.
_WORST_POINT = 0.01  # of the reference's longer side: how far a pair of points may be from the matrix of them all
_BY_HAND = "Give it a registration as a matrix or as point pairs; see docs/registration.md."


def registration_of(
    card: Card, name: str, source: Path, frames: list[Frame], formats: dict[str, PixelFormat], say: Say
) -> Registration | None:
    """None if the modality `name` is taken as it is: its card asks for nothing, and it has the reference's size."""
    modality, reference = card.modalities[name], next(iter(card.modalities))
    frames = [frame for frame in frames if frame.files[name]]

    def extent(frame: Frame, of: str) -> Extent:
        header = read_header(source / str(frame.files[of]))
        height, width = (header.as_stored() if card.modalities[of].as_stored else header).size
        return width, height

    if name == reference or not frames:
        return None
    entry = modality.registration
    if not (entry or modality.windows):
        if any(extent(frame, name) == extent(frame, reference) for frame in frames):
            return None  # any other size is then a stray file, which is refused on its own
        entry = RegistrationEntry.model_validate({})
    frame_size = extent(frames[0], reference)
    by_size: dict[Extent, list[Frame]] = defaultdict(list)
    for frame in frames:
        if (own := extent(frame, reference)) != frame_size:
            raise InputError(
                f"{source / str(frame.files[reference])}: is {size_key(own)}, but {frames[0].files[reference]} is "
                f"{size_key(frame_size)}. To register {name} onto {reference}, every {reference} image needs one size."
            )
        by_size[extent(frame, name)].append(frame)

    matrices = {}
    for rank, size in enumerate(sorted(by_size, key=lambda size: -len(by_size[size]))):
        pair = _CameraPair(card, name, source, by_size[size], formats, size, frame_size)
        if window := modality.windows.get(size_key(size)):
            matrix = stretching(tuple(window), frame_size)
        elif modality.windows and size == frame_size:
            matrix = np.eye(3)
        elif entry and entry.resize:
            matrix = stretching((0, 0, *size), frame_size)
            say(
                f"{pair.title}: {len(by_size[size]):,} image(s) are resized, which aligns them only if the views agree."
            )
        elif entry and not (entry.matrix or entry.points):
            matrix = pair.estimated(entry.within, say)
        elif entry and rank == 0:
            matrix = pair.given(entry, say)
        else:
            continue  # another camera, whose files are refused or, if the modality is optional, left out
        matrices[size_key(size)] = _rounded(matrix)
    return Registration(frame=list(frame_size), matrices=matrices) if matrices else None


class _CameraPair:
    """The frames in which the modality `name` has the size `extent`, and the reference the size `frame`."""

    def __init__(
        self,
        card: Card,
        name: str,
        source: Path,
        frames: list[Frame],
        formats: dict[str, PixelFormat],
        extent: Extent,
        frame: Extent,
    ) -> None:
        self.name, self.reference = name, next(iter(card.modalities))
        self.source, self.formats, self.extent, self.frame = source, formats, extent, frame
        self.title = f"{name} ({size_key(extent)}) onto {self.reference} ({size_key(frame)})"
        self.where = f"{card.path}: {self.title}"
        by_name = {f"{own.name}/{own.folder}": own for own in frames}
        names = in_natural_order(by_name)
        chosen = np.unique(np.linspace(0, len(names) - 1, SAMPLE).round().astype(int))
        self.frames = [by_name[names[index]] for index in chosen]

    def estimated(self, within: float, say: Say) -> np.ndarray:
        estimate = self._estimate()
        if estimate is None:
            raise InputError(
                f"{self.where}: no matrix can be estimated, because the {len(self.frames)} frame(s) tried share too "
                f"few edges. Check that files of one name show one moment. {_BY_HAND}"
            )
        if estimate.error > within:
            raise InputError(
                f"{self.where}: the best matrix may be {estimate.error:.1f} px off, which is more than {within:g}. "
                f"{_quality(estimate)} If that will do, give {self.name} `registration: {{within: "
                f"{np.ceil(estimate.error + 0.5):g}}}`. MSRS as published is up to 5 px off."
            )
        say(
            f"{self.title}: estimated from {len(self.frames)} frames, to within {estimate.error:.1f} px. "
            f"{_quality(estimate)} {self._coverage(estimate.matrix)}\n"
            f"  To keep this matrix when you add frames, write registration: {json.dumps(_rounded(estimate.matrix))}"
        )
        return estimate.matrix

    def given(self, entry: RegistrationEntry, say: Say) -> np.ndarray:
        matrix = self._from_points(np.array(entry.points)) if entry.points else np.array([*entry.matrix, [0, 0, 1]][:3])
        if flaw := self._flaw(matrix):
            raise InputError(
                f"{self.where}: this registration {flaw}. It must take x and y in the pixels of {self.name} to those "
                f"of {self.reference}, with the shifts in the last column."
            )
        check = self._checked(matrix) if entry.check else "Not checked against the frames."
        say(f"{self.title}: registered as the card says. {check} {self._coverage(matrix)}")
        return matrix

    def _from_points(self, pairs: np.ndarray) -> np.ndarray:
        """An affine matrix from three pairs, and from more the homography that fits them best."""
        own, targets = pairs[:, :2].astype(np.float32), pairs[:, 2:].astype(np.float32)
        if len(pairs) == 3:
            return np.vstack([cv2.getAffineTransform(own, targets), [0, 0, 1]])
        matrix, _ = cv2.findHomography(own, targets)
        if matrix is None or np.linalg.matrix_rank(own - own.mean(axis=0), tol=1) < 2:
            raise InputError(f"{self.where}: the points lie on one line. Choose some near each corner of the view.")
        misses = np.linalg.norm(project(matrix, own) - targets, axis=1)
        if not misses.max() <= max(_WORST_POINT * max(self.frame), 2):
            raise InputError(
                f"{self.where}: no matrix fits these points. The best one misses pair {misses.argmax() + 1} by "
                f"{misses.max():.0f} px. Each pair is [x, y in {self.name}, x, y in {self.reference}]."
            )
        return matrix

    def _flaw(self, matrix: np.ndarray) -> str | None:
        """What rules a matrix out, whatever the frames show."""
        if np.linalg.matrix_rank(matrix) < 3:
            return "flattens the image to a line"
        depths = corners(self.extent) @ matrix[2, :2] + matrix[2, 2]
        if not (depths > 0).all() and not (depths < 0).all():
            return "sends a part of the image to infinity"
        covered = is_seen(matrix, self.extent, grid(self.frame)).mean()
        used = is_seen(np.linalg.inv(matrix), self.frame, grid(self.extent)).mean()
        if covered < _LEAST_COVERED and used < 0.5:
            return f"puts most of {self.name} outside {self.reference}"
        if not (covered and used):
            return "leaves the two with almost no view in common"
        return None

    def _checked(self, matrix: np.ndarray) -> str:
        from fusion_heads.data.registration_estimate import distance

        inverse = np.linalg.inv(matrix)
        estimate = self._estimate([guess for guess in (matrix, inverse) if not self._flaw(guess)])
        if estimate is None:
            return "The frames share too few edges to check it, so look at the overlay in fusion-heads browse."
        apart, inverse_apart = (distance(estimate.matrix, own, self.extent, self.frame) for own in (matrix, inverse))
        limit = max(2 * estimate.error, _LEAST_WRONG)
        if apart <= limit:
            return f"It is within {apart:.1f} px of the frames' own estimate, which is good to {estimate.error:.1f} px."
        fix = f"The frames give {json.dumps(_rounded(estimate.matrix))}, to within {estimate.error:.1f} px."
        if inverse_apart <= limit:
            fix = f"It goes the wrong way, from {self.reference} to {self.name}. Its inverse fits: "
            fix += f"{json.dumps(_rounded(inverse))}."
        raise InputError(
            f"{self.where}: this registration is up to {apart:.0f} px from where the frames' edges meet. {fix} "
            "If yours is right all the same, write it as `{matrix: ..., check: false}`, or likewise with points."
        )

    def _estimate(self, guesses: list[np.ndarray] | None = None) -> "Estimate | None":
        from fusion_heads.data.registration_estimate import estimate  # SciPy is slow to import

        result = estimate(*self._samples, guesses or [])
        if result and result.moved:
            first, last = (self.frames[index].name for index in (result.moved[0], result.moved[-1]))
            raise InputError(
                f"{self.where}: the frames from {first} to {last} need another matrix than the rest, so the rig was "
                "not fixed. Register each part's files yourself, or give one matrix with `check: false`."
            )
        return result

    @cached_property
    def _samples(self) -> "tuple[Sample, Sample]":
        from fusion_heads.data.registration_estimate import Sample, shrunk_to_grey

        def read(name: str) -> list[np.ndarray]:
            pixel_format: Any = self.formats[name]
            paths = [self.source / str(frame.files[name]) for frame in self.frames]
            with ThreadPoolExecutor(2) as pool:
                return list(pool.map(lambda path: shrunk_to_grey(read_image(path, **pixel_format)), paths))

        return Sample(read(self.reference), self.frame), Sample(read(self.name), self.extent)

    def _coverage(self, matrix: np.ndarray) -> str:
        return f"It covers {is_seen(matrix, self.extent, grid(self.frame)).mean():.0%} of the frame."


def _quality(estimate: "Estimate") -> str:
    return (
        f"The lenses and parallax leave up to {estimate.misfit:.1f} px of the coarser sensor that no matrix removes, "
        f"and the matrix itself is uncertain by {estimate.doubt:.1f}."
    )


def _rounded(matrix: np.ndarray) -> list[list[float]]:
    return [[float(f"{value:.8g}") + 0.0 for value in row] for row in matrix / matrix[2, 2]]
