"""Detecting in a loaded frame, beside stock MMDetection. A case's batch of two becomes one frame."""

from detectors import main

if __name__ == "__main__":
    main("inference", __doc__)
