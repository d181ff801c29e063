"""The ways in which a file's image ids can be read as the frames of labels, or of another file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fusion_heads.structures.detections import Detections
from fusion_heads.structures.groups import distinct
from fusion_heads.structures.mismatch import Reference
from fusion_heads.structures.names import ImageId, Names


@dataclass(frozen=True)
class Reading:
    frames: Callable[[ImageId], list[ImageId]]  # the frames that an id can mean: one, if all is well
    needs_evidence: bool = False  # taken only where the boxes fit clearly better this way
    seen: Sequence[ImageId] | None = None  # the frames that the file is about, if those are not all


class _Option(NamedTuple):
    reading: Reading
    frames: dict[ImageId, list[ImageId]]
    placed: int  # how many ids mean exactly one frame


def choose_reading(
    detections: Detections, target: Names, reference: Callable[[], Reference], tags: Mapping[str, Sequence[ImageId]]
) -> tuple[dict[ImageId, list[ImageId]], Sequence[ImageId] | None]:
    """The target's frames that each image id can mean, and the frames that the file is about if it does not say.

    The first reading that places the most ids is taken, unless the boxes fit clearly better under another.
    """
    ids = list(dict.fromkeys([*distinct(detections.image).tolist(), *seen_ids(detections)]))
    options = []
    for reading in _readings(detections, ids, target, tags):
        frames = {image: reading.frames(image) for image in ids}
        options.append(_Option(reading, frames, sum(len(candidates) == 1 for candidates in frames.values())))
    plain = [option for option in options if not option.reading.needs_evidence]
    # Where nothing is placed, the reading that finds a name ambiguous gives the better message.
    chosen = max(plain, key=lambda option: (option.placed, any(option.frames.values())))

    rivals = [option for option in options if option.placed == len(ids) and option.frames != chosen.frames]
    if rivals:
        best = detections[reference().best_rows(detections)]
        fits = _fits(best, chosen, reference())
        for rival in rivals:
            rival_fits = _fits(best, rival, reference())
            gained, lost = (rival_fits & ~fits).sum(), (fits & ~rival_fits).sum()
            if gained >= 3 * lost + max(3, len(best) // 10):
                chosen, fits = rival, rival_fits
    return chosen.frames, chosen.reading.seen


def choose_categories(
    detections: Detections, firsts: Sequence[int | None], categories: list[int], reference: Callable[[], Reference]
) -> dict[int, int]:
    """The category that each class number means, for detections on the labels' frames. `firsts` is as in `Origin`.

    The first reading that places the most numbers is taken, unless the boxes fit their class clearly more often
    under another.
    """
    used = distinct(detections.labels).tolist()
    as_ids = {category: category for category in categories}
    readings = [as_ids if first is None else dict(enumerate(categories, first)) for first in firsts]
    readings = [{number: reading[number] for number in used if number in reading} for reading in readings]
    chosen = max(readings, key=len)
    rivals = [reading for reading in readings if len(reading) == len(used) and reading != chosen]
    if not rivals:
        return chosen
    best = detections[reference().best_rows(detections)]
    partners = reference().nearest(reference().frame_of(best.image), best.boxes)[1]
    fitting = reference().fits(best.image, best.boxes)
    pairs = list(zip(best.labels[fitting].tolist(), partners[fitting].tolist(), strict=True))

    def agreeing(reading: dict[int, int]) -> int:
        return sum(reading[number] == partner for number, partner in pairs)

    rival = max(rivals, key=agreeing)
    return rival if agreeing(rival) >= 2 * agreeing(chosen) + 3 else chosen


def seen_ids(detections: Detections) -> list[ImageId]:
    """The ids of the images seen, as text if those of the detections are."""
    if detections.seen is None:
        return []
    seen = np.asarray(detections.seen)
    return (seen.astype(str) if detections.image.dtype.kind == "U" else seen).tolist()


def _fits(best: Detections, option: _Option, reference: Reference) -> np.ndarray:
    candidates = [option.frames[image] for image in best.image.tolist()]
    placed = np.array([len(frames) == 1 for frames in candidates], dtype=bool)
    fits = np.zeros(len(best), dtype=bool)
    if placed.any():
        image = np.array([frames[0] for frames in candidates if len(frames) == 1])
        fits[placed] = reference.fits(image, best.boxes[placed])
    return fits


def _readings(
    detections: Detections, ids: list[ImageId], target: Names, tags: Mapping[str, Sequence[ImageId]]
) -> Iterator[Reading]:
    """The readings of `ids`, the likeliest first. `tags` gives the target's frames of each tag, in order."""
    names, origin = detections.names, detections.origin
    by_text = {str(image): image for image in target.frames}

    def as_id(image: ImageId) -> list[ImageId]:
        return [by_text[str(image)]] if str(image) in by_text else []

    def as_name(image: ImageId) -> list[ImageId]:
        return target.frames_called(image) or (target.frames_numbered(int(image)) if image.isdecimal() else [])

    if origin and origin.lines and not any(isinstance(image, str) for image in ids):
        yield from _of_lines(target, tags, as_id)
    elif names and names.has_frame_names and target.has_frame_names:
        yield Reading(lambda image: frames_by_name(names, image, target))
        if origin and origin.trusted:
            yield Reading(as_id)
    elif all(isinstance(image, str) for image in ids):
        if all(isinstance(image, str) for image in target.frames):
            yield Reading(as_id)
        yield Reading(as_name)
        yield Reading(as_id, needs_evidence=any(map(target.frames_called, ids)))
    else:
        # A manifest of 0.2.2 numbered its frames from 1 in the order of their names, whatever ids the source had.
        is_counted = names is not None and _counts_frames(names, target)
        is_manifest = target.split is not None
        in_name_order = sorted(target.frames, key=lambda image: (target.frames[image] or "").casefold())
        if is_counted and is_manifest:
            yield Reading(_as_place(in_name_order, first=1))
        yield Reading(as_id)
        yield Reading(target.frames_numbered)
        if is_counted or is_manifest:
            yield Reading(_as_place(in_name_order, first=1), needs_evidence=not is_counted)


def line_frames(names: Names) -> list[ImageId] | None:
    """The frames that KAIST lines count through from 1; None if ids start at 0, so that frame n is id n - 1."""
    ordered = sorted(names.frames)
    return None if not ordered or ordered[0] == 0 else ordered


def _of_lines(
    target: Names, tags: Mapping[str, Sequence[ImageId]], as_id: Callable[[ImageId], list[ImageId]]
) -> Iterator[Reading]:
    """The lines' image ids are their frames less 1."""
    ordered = line_frames(target)
    if ordered is not None and target.whole:
        yield Reading(_as_place(ordered, first=0))
    yield Reading(as_id, needs_evidence=ordered is not None and target.whole)
    yield Reading(lambda image: target.frames_numbered(image + 1), needs_evidence=True)
    # KAIST's MATLAB toolbox writes a day file and a night file, and each counts its own frames.
    for frames in tags.values():
        yield Reading(_as_place(frames, first=0), needs_evidence=True, seen=frames)


def frames_by_name(names: Names, image: ImageId, target: Names) -> list[ImageId]:
    """A name that several frames share, as a stem can, is settled by the frame's files."""
    ambiguous: list[ImageId] = []
    for name in (names.frames.get(image), *names.files.get(image, ())):
        frames = target.frames_called(name) if name else []
        if len(frames) == 1:
            return frames
        ambiguous = ambiguous or frames
    return ambiguous


def _counts_frames(names: Names, target: Names) -> bool:
    """Whether a file with no names lists the ids 1 to I, for the target's I frames."""
    return not names.has_frame_names and sorted(names.frames) == list(range(1, len(target.frames) + 1))


def _as_place(frames: Sequence[ImageId], first: int) -> Callable[[ImageId], list[ImageId]]:
    places = {str(place): [frame] for place, frame in enumerate(frames, first)}
    return lambda image: places.get(str(image), [])
