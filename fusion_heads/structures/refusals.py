"""What the join refuses: detections that cannot be about the same frames, classes or coordinates as the other side."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fusion_heads.errors import InputError
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.groups import distinct, index_in
from fusion_heads.structures.mismatch import MismatchCheck, Reference
from fusion_heads.structures.names import ImageId

TRUST = "If it is right as it is, pass --trust (in Python, read it with trust=True)."
_OWN_CLASSES = "If the detector has classes of its own, give their list with --classes."
_FEW_NUMBERED, _FEW_NAMED = 8, 2  # frames; sources with fewer may share none by chance


class RowError(InputError):
    """A detection that the labels have no place for. Its reader can name its line."""

    row: int
    cause: str


def is_trusted(detections: Detections) -> bool:
    return detections.origin is not None and detections.origin.trusted


def frame_name(detections: Detections, image: ImageId) -> ImageId:
    """The frame as its file calls it."""
    if detections.origin and detections.origin.lines and isinstance(image, int):
        return image + 1
    return (detections.names.frames.get(image) if detections.names else None) or image


def check_split(title: str, detections: Detections, other: object, split: str | None) -> None:
    own = _split(detections)
    if own and split and own != split and not is_trusted(detections):
        raise InputError(f"{title}: made on the {own} split, but {other} is of the {split} split. {TRUST}")


def check_frames(title: str, detections: Detections, frames: Mapping[ImageId, list[ImageId]], truth: Labels) -> None:
    """Each detection needs one frame of the labels. A frame that was seen but holds no detection may be unknown."""
    unplaced = [image for image, candidates in frames.items() if len(candidates) != 1]
    wrong = index_in(np.array(unplaced), detections.image) >= 0
    if not wrong.any():
        return
    row = int(wrong.argmax())
    image = detections.image[row].item()
    name, known = frame_name(detections, image), truth.names.frames
    if frames[image]:
        examples = " or ".join(repr(known[frame]) for frame in frames[image][:2])
        raise _row_error(title, row, f"the image {name!r} could be {examples} in {truth.path}. Give its folder too.")
    first = truth.images[0].item()
    example = f"{first!r} and the name {known[first]!r}" if known.get(first) else repr(first)
    cause = (
        f"the image is not in {truth.path}: {name!r} is none of its {len(truth.images):,} frames, of which the first "
        f"has the id {example}. Check the split and how the file numbers frames."
    )
    raise _row_error(title, row, cause)


def check_categories(title: str, detections: Detections, categories: Mapping[int, int], truth: Labels) -> None:
    unknown = index_in(np.array(list(categories), dtype=np.int64), detections.labels) < 0
    if not unknown.any():
        return
    row = int(unknown.argmax())
    category = int(detections.labels[row])
    name = detections.names.classes.get(category) if detections.names else None
    listed = ", ".join(f"{key} {name}" for key, name in itertools.islice(truth.classes.items(), 8))
    if len(truth.classes) > 8:
        listed += ", ..."
    if name is not None and not is_trusted(detections):
        fix = "Rename the class, or pass --trust (in Python, read it with trust=True) to join it by its id."
    elif _numbers_by_place(detections):
        fix = f"Its class numbers are read as places in that list. {_OWN_CLASSES}"
    elif category == 0:
        fix = "If the file counts classes from 0, add 1 to each."
    else:
        fix = "Check the class list."
    cause = f"the category is not in {truth.path}: {name or category!r} is none of {listed}. {fix}"
    raise _row_error(title, row, cause)


def check_against_labels(
    title: str, given: Detections, result: Detections, truth: Labels, reference: Callable[[], Reference]
) -> None:
    """Hold a file to the evidence of its boxes. `result` is what was `given`, on the labels' ids."""
    if not _is_in_doubt(given, truth.split):
        return
    check = MismatchCheck(result, reference(), truth.path)
    cause = check.wrong_coordinates() or check.wrong_frames()
    if not _knows_classes(given) and not _is_lines(given):
        wrong_classes = check.wrong_classes()
        if wrong_classes and _numbers_by_place(given):
            wrong_classes += f" {_OWN_CLASSES}"
        cause = cause or wrong_classes
    _refuse_guess(title, cause or check.wrong_split())


def check_sources_meet(titles: Sequence[str], given: Sequence[Detections], results: Sequence[Detections]) -> None:
    """Refuse two files whose boxes would never meet in a cluster, and so would only be pooled."""
    sides = [_Side(*side) for side in zip(titles, given, results, strict=True)]
    sides = [side for side in sides if len(side.given) and not is_trusted(side.given)]
    for index, second in enumerate(sides):
        for first in sides[:index]:
            # A source that agrees with one of those before it needs no comparing with the rest.
            if (first.given.origin or second.given.origin) and _check_pair(first, second):
                break


@dataclass
class _Side:
    title: str
    given: Detections
    result: Detections  # on the common numbering

    @cached_property
    def frames(self) -> np.ndarray:
        return distinct(self.result.image if self.result.seen is None else np.asarray(self.result.seen))

    @cached_property
    def reference(self) -> Reference:
        return Reference.of_source(self.result)

    def against(self, other: "_Side") -> MismatchCheck:
        detections = self.result
        if other.result.seen is not None:
            detections = detections[index_in(other.frames, detections.image) >= 0]
        return MismatchCheck(detections, other.reference, other.title)


def _check_pair(first: _Side, second: _Side) -> bool:
    """Whether the two are known to agree. If they clearly do not, they are refused."""
    both = f"{first.title} and {second.title}"
    _refuse_guess(both, _no_frame_in_common(first, second))
    if _split(first.given) and _split(second.given):
        return True

    check = second.against(first)
    explained, cause = check.better_coordinates
    if not check.mostly_fits():  # the mistake may be the first file's
        first_explained, first_cause = first.against(second).better_coordinates
        if first_explained > explained:
            _refuse_guess(first.title, first_cause)
    _refuse_guess(second.title, cause or check.wrong_frames())
    if not (_knows_classes(first.given) and _knows_classes(second.given)):
        lines_and_json = _is_lines(first.given) != _is_lines(second.given)
        if lines_and_json and not np.isin(distinct(first.result.labels), distinct(second.result.labels)).any():
            _refuse_guess(both, "share no category. KAIST lines are category 1; renumber the JSON.")
        _refuse_guess(second.title, check.wrong_classes())
    _refuse_guess(second.title, check.wrong_split())
    return check.mostly_fits()


def _no_frame_in_common(first: _Side, second: _Side) -> str | None:
    if (index_in(first.frames, second.frames) >= 0).any():
        return None
    examples = [frame_name(side.given, side.given.image[0].item()) for side in (first, second)]
    first_named, second_named = (isinstance(example, str) for example in examples)
    enough = _FEW_NAMED if first_named else _FEW_NUMBERED
    if first_named == second_named and min(len(first.frames), len(second.frames)) < enough:
        return None
    return (
        f"have no frame in common: one has {examples[0]!r} and the other {examples[1]!r}. Use the same ids, or give "
        "--labels with a manifest, which knows every sensor's file of each frame."
    )


def _is_in_doubt(detections: Detections, split: str | None) -> bool:
    """What was made in memory, or by us on this very split, needs no guessing about."""
    if detections.origin is None or detections.origin.trusted:
        return False
    return split is None or _split(detections) != split


def _split(detections: Detections) -> str | None:
    return detections.names.split if detections.names else None


def _knows_classes(detections: Detections) -> bool:
    return detections.names is not None and bool(detections.names.classes)


def _numbers_by_place(detections: Detections) -> bool:
    return detections.origin is not None and detections.origin.first_classes != (None,)


def _is_lines(detections: Detections) -> bool:
    return detections.origin is not None and detections.origin.lines


def _refuse_guess(title: str, cause: str | None) -> None:
    if cause:
        raise InputError(f"{title}: {cause} {TRUST}")


def _row_error(title: str, row: int, cause: str) -> RowError:
    error = RowError(f"{title} (detection {row + 1}): {cause}")
    error.row, error.cause = row, cause
    return error
