"""A whole training step, from a loaded batch to updated weights, beside stock MMDetection's."""

from detectors import main

if __name__ == "__main__":
    main("train", __doc__)
