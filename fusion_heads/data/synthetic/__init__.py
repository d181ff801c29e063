"""Generated scenes for the demo, and generated detections for checking and ranking rules."""
