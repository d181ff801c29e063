"""mmcv and MMEngine depend on OpenCV's GUI build, which cannot be imported on a server without libGL."""

from fusion_heads.errors import InputError

FIX = "pip uninstall -y opencv-python && pip install --force-reinstall --no-deps opencv-python-headless"

try:
    import cv2
except ImportError as error:
    raise InputError(f"OpenCV cannot be loaded ({error}). Swap it for the headless build:\n  {FIX}") from None

__all__ = ["cv2"]
