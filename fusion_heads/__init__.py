"""Single-modal, early, middle and late fusion for object detection.

Shape letters used in docstrings: N boxes, S sources, M clusters, K classes, B images, C channels, H x W pixels.
Boxes are (x1, y1, x2, y2) in pixels everywhere except in readers and writers.
"""

__version__ = "0.3.0.dev1"
