"""The one join: putting detections on the image ids and category ids of labels, or of other detections.

Names decide wherever both sides have them. Detections from a file are then held to the evidence of their boxes.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.structures import refusals
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.groups import distinct, index_in
from fusion_heads.structures.mismatch import Reference
from fusion_heads.structures.names import ImageId, Names, class_key, pedestrian_class
from fusion_heads.structures.readings import choose_categories, choose_reading, seen_ids


def joined(detections: Detections, truth: Labels) -> Detections:
    """The detections on the ids of `truth`, with its names. Joining them again costs nothing."""
    names, origin = detections.names, detections.origin
    made_on_these_ids = names is None and detections.image.dtype.kind != "U"
    if origin is None and (made_on_these_ids or names == truth.names):
        return detections
    title = _title(detections, "The detections")
    refusals.check_split(title, detections, truth.path, truth.split)
    reference = cache(partial(Reference.of_labels, truth))

    tags = {tag: truth.images[frames].tolist() for tag, frames in truth.tags.items()}
    frames, seen = choose_reading(detections, truth.names, reference, tags)
    refusals.check_frames(title, detections, frames, truth)
    result = _on_frames(detections, _distinct_frames(title, detections, frames), seen)
    if origin and origin.fractions:
        result = replace(result, boxes=result.boxes * truth.box_scales(result.image))
    if origin and origin.first_classes != (None,):
        categories = choose_categories(result, origin.first_classes, list(truth.real_classes), reference)
    else:
        categories = _categories(detections, truth.names, lambda: truth.pedestrian)
    result = renumbered(result, categories)

    refusals.check_against_labels(title, detections, result, truth, reference)
    refusals.check_categories(title, detections, categories, truth)
    return replace(result, names=truth.names, origin=None)


def aligned(sources: Sequence[Detections]) -> list[Detections]:
    """The sources on one numbering, with the same `names`. Aligning them again costs nothing.

    The numbering is that of the source that knows most about its frames. Frames and classes that it lacks are added.
    """
    if all(source.origin is None and source.names == sources[0].names for source in sources):
        return list(sources)
    titles = [_title(source, f"Source {number}") for number, source in enumerate(sources, 1)]
    results = list(sources)
    lead = max(range(len(sources)), key=lambda index: _knowledge(sources[index].names))
    names = sources[lead].names
    if names is not None:
        unnamed = dict.fromkeys(distinct(sources[lead].image).tolist())
        if not unnamed.keys() <= names.frames.keys():
            names = replace(names, frames=unnamed | dict(names.frames), whole=False)
        reference = cache(partial(Reference.of_source, sources[lead]))
        for index, source in enumerate(sources):
            if source.names is None or source.names != sources[lead].names:
                if not refusals.is_trusted(sources[lead]):
                    refusals.check_split(titles[index], source, titles[lead], names.split)
                results[index], names = _added(titles[index], source, names, reference)
        if len({source.names.split for source in sources if source.names} - {None}) > 1:
            names = replace(names, split=None)
    refusals.check_sources_meet(titles, sources, results)
    return [replace(result, names=names, origin=None) for result in results]


def renumbered(detections: Detections, categories: Mapping[int, int]) -> Detections:
    """The detections with each category id in `categories` replaced. The posteriors' columns move with them.

    Posteriors are dropped where a column has no new id, or an id under 1.
    """
    if all(old == new for old, new in categories.items()):
        return detections
    index = index_in(np.array(list(categories)), detections.labels)
    labels = np.where(index < 0, detections.labels, np.array(list(categories.values()))[index])
    posteriors = None
    if detections.posteriors is not None:
        columns = [categories.get(old, 0) for old in range(1, detections.posteriors.shape[1])]
        if 0 < min(columns) <= max(columns) <= 10 * len(columns) + 100 and len(set(columns)) == len(columns):
            posteriors = np.zeros((len(detections), 1 + max(columns)))
            posteriors[:, [0, *columns]] = detections.posteriors
    return replace(detections, labels=labels, posteriors=posteriors)


def _distinct_frames(
    title: str, detections: Detections, frames: dict[ImageId, list[ImageId]]
) -> dict[ImageId, ImageId]:
    placed = {image: candidates[0] for image, candidates in frames.items() if len(candidates) == 1}
    owners: dict[ImageId, ImageId] = {}
    for image, frame in placed.items():
        if owners.setdefault(frame, image) != image:
            first, second = refusals.frame_name(detections, owners[frame]), refusals.frame_name(detections, image)
            raise InputError(f"{title}: {first!r} and {second!r} are one frame. Give each sensor a file of its own.")
    return placed


def _on_frames(detections: Detections, frames: Mapping[ImageId, ImageId], seen: Sequence[ImageId] | None) -> Detections:
    if detections.seen is not None:
        seen = [frames[image] for image in seen_ids(detections) if image in frames]
    old, new = np.array(list(frames)), np.array(list(frames.values()))
    image = new[index_in(old, detections.image)] if len(detections) else detections.image
    return replace(detections, image=image, seen=None if seen is None else np.array(seen, dtype=None if seen else int))


def _title(detections: Detections, otherwise: str) -> str:
    return str(detections.origin.path) if detections.origin else otherwise


def _categories(detections: Detections, target: Names, pedestrian: Callable[[], int | None]) -> dict[int, int]:
    """The target's id for each of the detections' categories that it has."""
    used = distinct(detections.labels).tolist()
    if detections.origin and detections.origin.lines and used:
        person = pedestrian()
        return {category: category if person is None else person for category in used}
    named = detections.names.classes if detections.names else {}
    # Of two categories with one name, the first is Roboflow's placeholder.
    by_key = {class_key(name): category for category, name in target.classes.items()}
    by_name = {name: category for category, name in target.classes.items()}
    categories = {category: category for category in used if category in target.classes and category not in named}
    for category, name in named.items():
        if class_key(name) in by_key:
            categories[category] = by_name.get(name, by_key[class_key(name)])
        elif refusals.is_trusted(detections) and category in target.classes:
            categories[category] = category
    return categories


def _added(
    title: str, source: Detections, names: Names, reference: Callable[[], Reference]
) -> tuple[Detections, Names]:
    """`source` on the ids of `names`, and `names` with the frames and classes that only `source` has."""
    own = source.names or Names({}, {})
    if source.origin is None and _is_one_frame(own) and _is_one_frame(names):
        # Each sensor's file of a single frame has a name of its own.
        candidates = {image: list(names.frames) for image in own.frames}
    else:
        candidates, _ = choose_reading(source, names, reference, {})
    if ambiguous := [image for image, frames in candidates.items() if len(frames) > 1]:
        name = refusals.frame_name(source, ambiguous[0])
        raise InputError(f"{title}: {name!r} could be several of the other sources' frames. Name it with its folder.")
    frames, frame_names = _distinct_frames(title, source, candidates), dict(names.frames)
    for image in candidates:
        if image not in frames:
            frames[image] = _free_id(image, frame_names)
            frame_names[frames[image]] = own.frames.get(image) or (image if isinstance(image, str) else None)

    categories, classes = _categories(source, names, lambda: pedestrian_class(names.classes)), dict(names.classes)
    for category, name in own.classes.items():
        if category not in categories:
            categories[category] = _free_id(category, classes)
            classes[categories[category]] = name
    whole = names.whole and len(frame_names) == len(names.frames)
    result = renumbered(_on_frames(source, frames, None), categories)
    return result, replace(names, frames=frame_names, classes=classes, whole=whole)


def _is_one_frame(names: Names) -> bool:
    return names.whole and len(names.frames) == 1


def _free_id(wanted: ImageId, taken: dict[ImageId, Any]) -> ImageId:
    """An id of the kind that `taken` has: `wanted` itself, if that is free."""
    if isinstance(next(iter(taken), wanted), str):
        return next(text for primes in itertools.count() if (text := str(wanted) + "'" * primes) not in taken)
    if isinstance(wanted, int) and wanted not in taken:
        return wanted
    return next(number for number in itertools.count(next(reversed(taken)) + 1) if number not in taken)


def _knowledge(names: Names | None) -> tuple[bool, ...]:
    if names is None:
        return (False,)
    return True, names.has_frame_names, names.split is not None, names.whole, bool(names.classes)
