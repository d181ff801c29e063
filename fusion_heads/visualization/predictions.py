"""The pictures of `predict`: a frame's detections and, if there are labels, those beside them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from fusion_heads.data.io.pairing import picture_name
from fusion_heads.data.io.videos import writing_video
from fusion_heads.errors import InputError
from fusion_heads.structures.detections import Detections
from fusion_heads.structures.ground_truth import Labels
from fusion_heads.structures.names import Names, class_key
from fusion_heads.structures.readings import frames_by_name
from fusion_heads.visualization.panels import Mark, check_replaceable, detection_marks, draw_panels, write_picture

VIDEO, PICTURES = "video.mp4", "pictures"  # in the output folder


class PredictionPictures:
    """`names` has the frames that will be drawn, and the detector's classes."""

    def __init__(self, names: Names, threshold: float, labels: Labels | None = None) -> None:
        self._classes: Sequence[str] = list(names.classes.values())
        self.frames = list(names.frames)
        self._threshold = threshold
        self._labels = labels
        self._labelled_frames: dict[str, int] = {}  # name -> index into the labels' frames
        if labels is None:
            return
        for name in names.frames:
            candidates = frames_by_name(names, name, labels.names)
            if not candidates and name.isdecimal():
                candidates = labels.names.frames_numbered(int(name))
            if len(candidates) == 1:
                self._labelled_frames[name] = int(labels.frames_of(np.array(candidates))[0])
        if not self._labelled_frames:
            example = next(iter(names.frames))
            raise InputError(
                f"{labels.path}: has none of these frames, such as {example!r}. Give their split's labels."
            )

    def draw(self, name: str, images: dict[str, np.ndarray], detections: Detections) -> np.ndarray:
        picture = draw_panels(images, detection_marks(detections, self._classes, self._threshold))
        if self._labels is None:
            return picture
        title, marks = "not in the labels", []
        if name in self._labelled_frames:
            size = next(iter(images.values())).shape[1::-1]
            title, marks = "labels", self._label_marks(self._labels, self._labelled_frames[name], size)
        labelled = draw_panels({f"{modality}: {title}": image for modality, image in images.items()}, marks)
        return np.hstack([picture, labelled]) if len(images) == 1 else np.vstack([picture, labelled])

    def _label_marks(self, labels: Labels, frame: int, size: tuple[int, ...]) -> list[Mark]:
        """A class has the colour of the detector's class of that name. The labels may be of a resized copy."""
        scale = np.tile(np.divide(size, labels.sizes[frame]), 2) if np.isfinite(labels.sizes[frame]).all() else 1
        keys = list(dict.fromkeys(map(class_key, [*self._classes, *labels.classes.values()])))
        marks = []
        for row in np.flatnonzero(labels.frame == frame):
            box, name = (labels.boxes[row] * scale).tolist(), labels.classes[int(labels.labels[row])]
            if labels.ignore[row]:
                marks.append(Mark(box, None, "ignored"))
            else:
                marks.append(Mark(box, 1 + keys.index(class_key(name)), name))
        return marks


@contextmanager
def drawing(
    pictures: PredictionPictures, out: Path, frame_rate: float | None, backlog: int
) -> Iterator[Callable[[str, dict[str, np.ndarray], Detections], None]]:
    """Yield a function that draws a frame in the background, at most `backlog` frames behind.

    With a `frame_rate` the pictures become a video, and otherwise each is a file.
    """
    jobs: deque[Future[None]] = deque()
    with ExitStack() as stack:
        add_to_video = None
        if frame_rate is not None:
            add_to_video = stack.enter_context(writing_video(out / VIDEO, frame_rate))
        else:
            for name in pictures.frames:
                check_replaceable(out / PICTURES / picture_name(name))
        pool = stack.enter_context(ThreadPoolExecutor(1))  # one thread keeps the frames in order

        def write(name: str, images: dict[str, np.ndarray], detections: Detections) -> None:
            picture = pictures.draw(name, images, detections)
            if add_to_video:
                add_to_video(picture)
            else:
                write_picture(out / PICTURES / picture_name(name), picture)

        def draw(name: str, images: dict[str, np.ndarray], detections: Detections) -> None:
            jobs.append(pool.submit(write, name, images, detections))
            if len(jobs) > backlog:
                jobs.popleft().result()

        yield draw
        for job in jobs:
            job.result()
