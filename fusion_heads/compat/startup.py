"""What a process needs before it loads MMDetection. Importing this module loads nothing heavy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from fusion_heads.errors import InputError

_OPENCV_FIX = "pip uninstall -y opencv-python && pip install --force-reinstall --no-deps opencv-python-headless"


def use_huge_pages() -> None:
    """Every large CPU tensor is fresh memory, which Linux hands over 4 kB at a time unless torch asks for huge pages.

    Torch reads this switch once, when it allocates its first tensor.
    """
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


@contextmanager
def explaining_opencv() -> Iterator[None]:
    """mmcv and MMEngine depend on OpenCV's GUI build, which cannot be imported on a server without libGL."""
    try:
        yield
    except ImportError as error:
        if error.name != "cv2" and "libGL" not in str(error):
            raise
        raise InputError(
            f"OpenCV cannot be loaded ({error}). Swap it for the headless build:\n  {_OPENCV_FIX}"
        ) from None
