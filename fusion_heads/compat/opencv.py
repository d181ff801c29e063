"""OpenCV, or an error that says how to get a build that loads."""

from fusion_heads.compat.startup import explaining_opencv

with explaining_opencv():
    import cv2

__all__ = ["cv2"]
