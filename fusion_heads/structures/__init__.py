"""Detections, ground truth and boxes, as columns of NumPy arrays."""
