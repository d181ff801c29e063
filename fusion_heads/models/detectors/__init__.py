"""Detectors that take named modalities."""
