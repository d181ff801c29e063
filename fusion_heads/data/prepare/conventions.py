"""Refusing labels whose numbers mean something other than their format says, such as fractions or corners."""

import numpy as np

from fusion_heads.data.io.annotations.label import Label
from fusion_heads.errors import InputError

_PASS = "If they are right as they are, give the card check_boxes: false."
_SMALLEST_FRAME = 16  # pixels a side, below which fractions cannot be told from pixels
_STICKS_OUT = 0.1  # of a box's own side; less is taken for a loose label


def check_convention(labels: list[Label], sizes: list[tuple[int, int]], centred: bool) -> None:
    """Looks at a whole split. `sizes` has the width and height of each label's frame.

    `centred` says that the format gives a box's centre, as YOLO does, and not its first corner.
    """
    if not labels:
        return
    boxes = np.array([label.box for label in labels])
    frames = np.array(sizes)
    sides = boxes[:, 2:] - boxes[:, :2]
    has_area = (sides > 0).all(axis=1)

    def refuse(suspects: np.ndarray, cause: str) -> InputError:
        return InputError(f"{labels[suspects.argmax()].where}: {cause} {_PASS}")

    fractions = has_area & (np.abs(boxes) <= 2).all(axis=1) & (sides <= 1).all(axis=1) & (boxes % 1 != 0).any(axis=1)
    fractions &= (frames >= _SMALLEST_FRAME).all(axis=1)
    if fractions.any() and not centred:
        raise refuse(fractions, "the box is given in fractions of the image, but this format is in pixels. Scale them.")

    reversed_ = (sides < 0).any(axis=1)
    if reversed_.mean() > 0.1:
        cause = f"{reversed_.sum():,} of {len(labels):,} boxes end before they start, as x, y, w, h does if it is read"
        raise refuse(reversed_, f"{cause} as corners. Write them as their format says.")

    # With corners in place of a size, the "size" always exceeds the "position" and still fits the frame.
    positions = boxes[:, :2] + sides / 2 if centred else boxes[:, :2]
    could_be_corners = ((positions > -1) & (sides > positions - 1e-6) & (sides <= frames + 1)).all(axis=1)
    overhang = np.maximum(-boxes[:, :2], boxes[:, 2:] - frames)
    sticks_out = (overhang > np.maximum(_STICKS_OUT * sides, 1)).any(axis=1)
    if could_be_corners.mean() >= 0.95 and sticks_out.mean() >= 0.1:
        cause = "the boxes reach out of their images, and look like corners (x1, y1, x2, y2) in place of a width"
        raise refuse(sticks_out, f"{cause} and a height. Write them as their format says.")

    outside = has_area & ((boxes[:, :2] >= frames) | (boxes[:, 2:] <= 0)).any(axis=1)
    if outside.sum() >= 3 and outside.mean() > 0.25:
        cause = f"{outside.sum():,} of {len(labels):,} boxes lie outside their images."
        raise refuse(outside, f"{cause} Scale the labels with the images.")
