"""Catching files that number their frames or classes differently, such as one from 0 and one from 1."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fusion_heads.data.io.detections import is_lines
from fusion_heads.errors import InputError
from fusion_heads.structures.boxes import overlap
from fusion_heads.structures.detections import Detections, as_numbers
from fusion_heads.structures.groups import ranges

_SAMPLE = 500
_MOST_PAIRS = 1_000_000


def check_same_numbering(first: Path, a: Detections, second: Path, b: Detections) -> None:
    """Refuse two sources whose boxes would never meet in a cluster, and so would only be pooled."""
    if not len(a) or not len(b):
        return
    if a.image.dtype.kind != b.image.dtype.kind and not np.isin(a.image.astype(str), b.image.astype(str)).any():
        raise InputError(f"{first} and {second}: one names its images and one numbers them. Use the same ids.")
    if is_lines(first) != is_lines(second) and not np.isin(a.labels, b.labels).any():
        raise InputError(f"{first} and {second}: share no category. KAIST lines are category 1; renumber the JSON.")
    check_frames_agree(second, b, first, a.image, a.boxes)


def check_frames_agree(path: Path, table: Detections, other: Path, image: np.ndarray, boxes: np.ndarray) -> None:
    """Refuse `table` if its best boxes fit the `boxes` of `other` clearly better one frame on or back.

    Ids alone cannot show such a shift, unless the first or last frame happens to have a detection.
    """
    ours, theirs = as_numbers(table.image), as_numbers(image)
    if ours is None or theirs is None or not len(ours) or not len(theirs):
        return
    table, image = replace(table, image=ours), theirs
    sample = min(_SAMPLE, len(table), max(1, _MOST_PAIRS // np.unique(image, return_counts=True)[1].max()))
    best = table[np.argpartition(-table.scores, sample - 1)[:sample]]
    order = np.argsort(image, kind="stable")
    sorted_ids = image[order]

    def fits(shift: int) -> np.ndarray:
        first, last = (sorted_ids.searchsorted(best.image + shift, side) for side in ("left", "right"))
        own = np.arange(sample).repeat(last - first)
        close = overlap(best.boxes[own], boxes[order[ranges(first, last - first)]]) > 0.6
        return np.bincount(own[close], minlength=sample) > 0

    as_given = fits(0)
    for shift in (-1, 1):
        shifted = fits(shift)
        gained, lost = (shifted & ~as_given).sum(), (as_given & ~shifted).sum()
        if gained >= 3 * lost + max(8, sample // 10):
            raise InputError(
                f"{path}: its frames are off by one against {other}: {shifted.sum()} of its {sample} best boxes fit "
                f"with {shift:+d} added to each frame, and {as_given.sum()} as given. KAIST lines count frames from 1 "
                "and KAIST's JSON counts image ids from 0; renumber the file that does not."
            )
