"""Scores for a table of detections. No torch."""
