"""Reading a video for each modality in step, and writing one."""

import logging
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.compat.opencv import cv2
from fusion_heads.data.io.images import read_array
from fusion_heads.errors import InputError
from fusion_heads.files import check_ours, replacing

SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".mts", ".ts")
_USUAL_RATE = 25.0  # for a file that states none
_SIGNATURE = b"Drawn by Fusion Heads"


def is_video(source: Any) -> bool:
    return not isinstance(source, np.ndarray) and Path(source).suffix.lower() in SUFFIXES


class Videos:
    """Frame n of each video is one frame. Each is decoded once at the start, so that a bad one stops the run there.

    Frames are named by their number from 1, and not by a video, so that the sensors' results can be fused.
    """

    def __init__(self, sources: dict[str, Any], formats: dict[str, dict[str, Any]]) -> None:
        for name, source in sources.items():
            if not is_video(source):
                raise InputError(f"{name} is not given as a video, but another modality is. Give each as a video.")
        self.paths = {name: Path(source).expanduser().absolute() for name, source in sources.items()}
        whole = [path for name, path in self.paths.items() if "bands" not in formats[name]]
        if repeated := [path for path in whole if whole.count(path) > 1]:
            raise InputError(f"{repeated[0]}: is given for two modalities. Give each its own sensor's video.")
        self._formats = formats
        self._check_first_frames()
        (first, count), *others = ((name, self._count(name)) for name in self.paths)
        for name, other_count in others:
            if other_count != count:
                raise InputError(
                    f"{self.paths[first]} has {count:,} frames, but {self.paths[name]} has {other_count:,}. Frames are "
                    "paired by their number, so cut the videos to one start, frame rate and length."
                )
        self.names = [f"{number:06}" for number in range(1, count + 1)]
        with self._opened(first) as capture:
            rate = capture.get(cv2.CAP_PROP_FPS)
        self.rate = rate if 0 < rate <= 1000 else _USUAL_RATE

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        """Each frame's arrays, with colour in RGB order."""
        with ExitStack() as stack:
            captures = {name: stack.enter_context(self._opened(name)) for name in self.paths}
            for _ in self.names:
                yield {name: self._next_frame(name, capture) for name, capture in captures.items()}

    def _check_first_frames(self) -> None:
        size = None
        for name, path in self.paths.items():
            with self._opened(name) as capture:
                size = read_array(str(path), self._next_frame(name, capture), **self._formats[name], size=size).shape[
                    :2
                ]

    def _count(self, name: str) -> int:
        """The count in a header is an estimate in some containers, and too high in a file that was cut short."""
        count = 0
        with self._opened(name) as capture:
            stated = capture.get(cv2.CAP_PROP_FRAME_COUNT)
            while capture.grab():
                count += 1
        if stated > count + 2:
            message = "warning: %s: only %d of the %d frames in its header can be read. Is it cut short?"
            logging.getLogger(__name__).warning(message, self.paths[name], count, stated)
        return count

    def _next_frame(self, name: str, capture: Any) -> np.ndarray:
        is_read, image = capture.read()
        if not is_read:
            raise InputError(f"{self.paths[name]}: a frame cannot be decoded. Check that the video plays.")
        return np.atleast_3d(image)[..., ::-1]

    @contextmanager
    def _opened(self, name: str) -> Iterator[Any]:
        path = self.paths[name]
        if not path.is_file():
            raise InputError(f"{path}: no such file.")
        # The conversion to colour would cut 16 bits to 8.
        settings = [] if self._formats[name]["dtype"] == "uint8" else [cv2.CAP_PROP_CONVERT_RGB, 0]
        capture = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, settings)
        try:
            if not capture.isOpened():
                raise InputError(f"{path}: cannot be opened as a video. Check that it plays, or convert it to H.264.")
            yield capture
        finally:
            capture.release()


@contextmanager
def writing_video(path: Path, rate: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that adds a BGR picture to an MP4 file. It appears only if the block finishes."""
    check_ours(path, _SIGNATURE.decode())
    writer, count = cv2.VideoWriter(), 0
    with replacing(path) as scratch:
        unfinished = scratch.with_suffix(".mp4")  # OpenCV chooses the container by the suffix

        def add(picture: np.ndarray) -> None:
            nonlocal count
            if not count:
                writer.open(
                    str(unfinished), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), rate, picture.shape[1::-1]
                )
            writer.write(picture)
            count += 1

        try:
            try:
                yield add
            finally:
                writer.release()
            # The writer reports no failure, such as a full disk.
            if not unfinished.exists() or cv2.VideoCapture(str(unfinished)).get(cv2.CAP_PROP_FRAME_COUNT) != count:
                raise InputError(f"{path}: could not be written. Check the disk, or pass --no-pictures.")
            with unfinished.open("ab") as file:
                file.write(struct.pack(">I4s", 8 + len(_SIGNATURE), b"free") + _SIGNATURE)  # a box that players skip
            unfinished.replace(scratch)
        finally:
            unfinished.unlink(missing_ok=True)
