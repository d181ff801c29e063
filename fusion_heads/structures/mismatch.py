"""What a file's best boxes say about its frames, classes and coordinates, where no name can say it.

A detector's best boxes fit the labels, or another detector's boxes. If they do not, but would after a simple change,
that change is the likely mistake. A weak detector gains nothing from any of the changes, so it passes.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from fusion_heads.structures.boxes import box_iou, from_xywh, to_xywh
from fusion_heads.structures.detections import Detections, as_numbers
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.groups import distinct, first_maximum, index_in, ranges, runs

_SAMPLE = 500
_MOST_PAIRS = 300_000
_FITS, _FITS_WELL, _TOUCHES = 0.5, 0.6, 0.2  # IoUs
_CONFIDENT = 0.5
_ENOUGH = 8  # boxes, to rest a refusal on
_ROLLS, _CLEAR = 12, 1.1  # how many other orders of the frames are tried, and the margin over them
_NEAR, _FAR = 3, 50  # the shifts of frames that are tried where most boxes fit, and where they do not
_WORDS = {1: "one", 2: "two", 3: "three"}
_NOWHERE = -1000  # in place of a frame or category: one that no shift brings back


class Reference:
    """The boxes that a file is held against. `frames` lists the image ids in order; whole numbers need no list."""

    def __init__(self, detections: Detections, frames: np.ndarray | None, sure: bool) -> None:
        self._frames, self.sure = frames, sure  # whether the boxes are objects, as a weak detector's may not be
        frame = self.frame_of(detections.image)
        order = np.argsort(frame, kind="stable")
        self._frame, self.boxes, self.labels = frame[order], detections.boxes[order], detections.labels[order]
        self.fullest = int(runs(self._frame)[1].max(initial=1))

    @classmethod
    def of_labels(cls, truth: Labels) -> "Reference":
        # An ignore region says where objects are, but not of which class.
        labels = np.where(truth.ignore, _NOWHERE, truth.labels)
        boxes = Detections(truth.images[truth.frame], truth.boxes, np.ones(len(labels)), labels)
        return cls(boxes, truth.images, sure=True)

    @classmethod
    def of_source(cls, source: Detections) -> "Reference":
        confident = source.scores >= _CONFIDENT
        sure = bool(confident.sum() >= _ENOUGH)
        frames = distinct(source.image)
        boxes = Detections(source.image, source.boxes, source.scores, source.labels)
        return cls(boxes[confident] if sure else boxes, frames if as_numbers(frames) is None else None, sure)

    def frame_of(self, image: np.ndarray) -> np.ndarray:
        """[N] a number for each image id, that rises by one from frame to frame."""
        if self._frames is None:
            numbers = as_numbers(image)
            return np.full(len(image), _NOWHERE) if numbers is None else numbers
        frame = index_in(self._frames, image)
        return np.where(frame < 0, _NOWHERE, frame)

    def pairs(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, last = self._frame.searchsorted(frame, "left"), self._frame.searchsorted(frame, "right")
        return np.arange(len(frame)).repeat(last - first), ranges(first, last - first)

    def nearest(self, frame: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[N] each box's highest IoU with a box in its frame, and [N] the category of that box."""
        highest, category = np.zeros(len(frame)), np.full(len(frame), _NOWHERE)
        own, other = self.pairs(frame)
        if len(own):
            with np.errstate(over="ignore", invalid="ignore"):
                iou = np.nan_to_num(box_iou(boxes.take(own, axis=0), self.boxes.take(other, axis=0)))
            best = first_maximum(iou, *runs(own))
            highest[own[best]], category[own[best]] = iou[best], self.labels[other[best]]
        return highest, category

    def best_rows(self, detections: Detections) -> np.ndarray:
        """The detections of highest score: no more than could all be right."""
        return self._highest(detections.scores, min(_SAMPLE, len(self.boxes)))

    def beats_chance(self, detections: Detections) -> bool:
        """Whether the detections find more of these boxes in their own frames than they do in other frames."""
        best = detections[self._highest(detections.scores, 4 * _SAMPLE)]
        frames, frame = np.unique(self.frame_of(best.image), return_inverse=True)
        rolls = np.unique(np.linspace(0, len(frames), _ROLLS + 1, endpoint=False).astype(int))
        if len(rolls) < 2:
            return True
        found = []
        for roll in rolls:
            own, other = self.pairs(np.roll(frames, roll)[frame])
            iou = box_iou(best.boxes[own], self.boxes[other])
            alike = best.labels[own] == self.labels[other]
            found.append([len(np.unique(other[alike & (iou > least)])) for least in (_TOUCHES, _FITS)])
        # Counts by chance are near to Poisson, so their square roots vary by a half.
        as_given, by_chance = np.array(found[0]), np.mean(found[1:], axis=0)
        return bool((np.sqrt(as_given) - np.sqrt(by_chance) > _CLEAR).any())

    def fits(self, image: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        return self.nearest(self.frame_of(image), boxes)[0] > _FITS

    def _highest(self, scores: np.ndarray, count: int) -> np.ndarray:
        count = min(count, len(scores), max(1, _MOST_PAIRS // self.fullest))
        return np.sort(np.argpartition(-scores, count - 1)[:count]) if count else np.arange(0)


class MismatchCheck:
    """Each `wrong_*` method gives the likely mistake in `detections`, to follow the name of their file, or None."""

    def __init__(self, detections: Detections, reference: Reference, other: object) -> None:
        """`other` is what messages call the reference."""
        self._detections, self._reference, self._other = detections, reference, other
        best = detections[reference.best_rows(detections)]
        frame = reference.frame_of(best.image)
        order = np.argsort(frame, kind="stable")
        self._best, self._frame = best[order], frame[order]
        self._iou, self._partner = reference.nearest(self._frame, self._best.boxes)
        self._fits = self._iou > _FITS
        self._needed = max(3, min(_ENOUGH, len(best)))

    def wrong_frames(self) -> str | None:
        needed = self._needed + len(self._best) // 50
        if (~self._fits).sum() < needed:
            return None
        misfit_frame, misfit_boxes = self._frame[~self._fits], self._best.boxes[~self._fits]
        reach = _NEAR if self.mostly_fits() else _FAR
        gains = {}
        for distance in range(1, reach + 1):
            for shift in (-distance, distance):
                gains[shift] = (self._reference.nearest(misfit_frame + shift, misfit_boxes)[0] > _FITS_WELL).sum()
        for shift in sorted(gains, key=lambda shift: -gains[shift])[: 2 * _NEAR]:
            if gains[shift] < needed:
                break
            iou, _ = self._reference.nearest(self._frame + shift, self._best.boxes)
            gained, lost = (iou > _FITS_WELL) & ~self._fits, self._fits & (iou <= _FITS)
            # Some shift out of many helps by chance, so a far one must help more.
            share = 0.1 if abs(shift) <= _NEAR else 0.5
            throughout = gained.sum() >= 3 * lost.sum() + max(needed, share * len(self._best))
            if throughout or self._is_shifted_in_a_stretch(gained, needed):
                distance_in_words = _WORDS.get(abs(shift), abs(shift))
                return (
                    f"{'its' if throughout else 'some of its'} frames are off by {distance_in_words} against "
                    f"{self._other}: {gained.sum()} of its {len(self._best)} best boxes fit only with {shift:+d} added "
                    "to the frame. Frames may have been added or removed since it was made, or it counts from another "
                    "start: KAIST lines count frames from 1, and KAIST's JSON counts image ids from 0."
                )
        return None

    def wrong_coordinates(self) -> str | None:
        return self.better_coordinates[1]

    @cached_property
    def better_coordinates(self) -> tuple[float, str | None]:
        """The share of the best boxes that the likely mistake explains, and the mistake."""
        boxes, theirs = self._best.boxes, self._reference.boxes
        if len(boxes) and np.abs(boxes).max() <= 2 and (boxes % 1).any() and np.median(theirs[:, 2]) > 4:
            return 1, f"its boxes are fractions of the image, but those of {self._other} are pixels. Write pixels."
        needed = max(self._needed, 0.3 * len(boxes), 2 * self._fits.sum())
        if (~self._fits).sum() < needed:
            return 0, None
        gains = {cause: self._gain(changed) for cause, changed in self._other_coordinates()}
        if max(gains.values()) < needed:
            return 0, None
        # A sensor that is out of register is no mistake, so a shift alone refuses nothing. It may be the better cause.
        offset = self._commonest(lambda ours, theirs: theirs - ours, width=4)
        cause = f"seem to be shifted by {-offset[0]:.0f} and {-offset[1]:.0f} pixels, as on a padded image"
        gains[cause] = self._gain(boxes + np.tile(offset, 2))
        cause = max(gains, key=lambda cause: gains[cause])
        return gains[cause] / len(boxes), (
            f"its boxes {cause}: {self._fits.sum()} of its {len(boxes)} best fit {self._other}, and {gains[cause]} "
            "more would with that undone. Write x, y, w and h from the top left, in the same pixels."
        )

    def wrong_classes(self) -> str | None:
        fitting = self._fits & (self._partner != _NOWHERE)
        ours, theirs = self._best.labels[fitting], self._partner[fitting]
        agreeing = (ours == theirs).sum()
        if len(ours) - agreeing < self._needed:
            return None
        for shift in (1, -1):
            shifted = (ours + shift == theirs).sum()
            if shifted >= 3 * agreeing + max(self._needed, len(self._best) // 4):
                return (
                    f"its classes are off by one against {self._other}: {shifted} of its {len(self._best)} best boxes "
                    f"fit a box of their category {shift:+d}, and {agreeing} one of their own. "
                    "One file counts classes from 0 and the other from 1, or lists them in another order; renumber one."
                )
        moved = {}
        for category in np.unique(ours).tolist():
            partners, counts = np.unique(theirs[ours == category], return_counts=True)
            if partners[counts.argmax()] != category and counts.max() >= max(self._needed / 2, 0.9 * counts.sum()):
                moved[category] = int(partners[counts.argmax()])
        # A weak detector may give one class for everything, but it does not swap classes without fail.
        if len(set(moved.values())) > 1:
            examples = ", ".join(f"{old} fits {new}" for old, new in list(moved.items())[:4])
            return f"its classes are in another order than those of {self._other} ({examples}). Renumber one."
        return None

    def wrong_split(self) -> str | None:
        """Confident boxes that fit their own frames no better than other frames are about other pictures."""
        judged = (self._best.scores >= _CONFIDENT) & np.isin(self._best.labels, self._categories)
        count, fits = int(judged.sum()), int(self._fits[judged].sum())
        if not self._reference.sure or count < 2 * _ENOUGH or fits > 0.35 * count:
            return None
        if (self._iou[judged] > _TOUCHES).sum() > 0.7 * count:  # on the objects, if loosely
            return None
        if self._reference.beats_chance(self._best[judged]) or self._reference.beats_chance(self._detections):
            return None
        return (
            f"it is not about the frames of {self._other}: {fits} of its {count} most confident boxes fit, as "
            "would happen by chance. It is likely for another split, or has its frames in another order, or "
            "its boxes in other coordinates."
        )

    def mostly_fits(self) -> bool:
        return 2 * int(self._fits.sum()) > len(self._fits)

    @cached_property
    def _categories(self) -> np.ndarray:
        return distinct(self._reference.labels)

    def _is_shifted_in_a_stretch(self, gained: np.ndarray, needed: int) -> bool:
        """A frame that is added or removed shifts only those after it. `gained` [N] fit only once they are shifted."""
        balance = np.cumsum(np.append(0, gained - 3 * self._fits))
        stop = int((balance - np.minimum.accumulate(balance)).argmax())
        start = int(balance[: stop + 1].argmin())
        if balance[stop] - balance[start] < needed:
            return False
        # Boxes that a weak detector puts in every frame fit some frame or other, but not several in a row.
        frames = self._frame[start:stop]
        frames_gained = len(distinct(frames[gained[start:stop]]))
        return frames_gained >= max(4, 0.6 * len(distinct(frames))) and gained[start:stop].mean() >= 0.4

    def _other_coordinates(self) -> Iterator[tuple[str, np.ndarray]]:
        boxes = self._best.boxes
        written = to_xywh(boxes)
        corner, size = written[:, :2], written[:, 2:]
        yield "seem to be corners (x1, y1, x2, y2)", written
        yield "seem to give the centre in place of the top left", from_xywh(np.hstack([corner - size / 2, size]))
        yield "seem to give y before x", boxes[:, [1, 0, 3, 2]]
        scale = np.exp(self._commonest(lambda ours, theirs: np.log(theirs) - np.log(ours), width=0.04))
        cause = f"seem to be from images {1 / scale[0]:.2f} times as wide and {1 / scale[1]:.2f} times as high"
        yield cause, boxes * np.tile(scale, 2)

    def _gain(self, boxes: np.ndarray) -> int:
        fits = self._reference.nearest(self._frame, boxes)[0] > _FITS
        return int((fits & ~self._fits).sum())

    def _commonest(self, gap: Callable[[np.ndarray, np.ndarray], np.ndarray], width: float) -> np.ndarray:
        """[2] the commonest `gap`, in bins of `width`, between the bottom right corners of two boxes in one frame."""
        own, other = self._reference.pairs(self._frame)
        ours, theirs = self._best.boxes[own, 2:], self._reference.boxes[other, 2:]
        usable = ((np.minimum(ours, theirs) > 1e-6) & (np.maximum(ours, theirs) < 1e9)).all(axis=1)
        if not usable.any():
            return np.zeros(2)
        gaps = gap(ours[usable], theirs[usable])
        cells = (gaps / width).round() @ [1, 100_000]
        values, counts = np.unique(cells, return_counts=True)
        peak = gaps[cells == values[counts.argmax()]][0]
        return np.median(gaps[(np.abs(gaps - peak) <= 1.5 * width).all(axis=1)], axis=0)
