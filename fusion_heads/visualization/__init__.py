"""Pictures of frames with their boxes, and of miss-rate curves."""
