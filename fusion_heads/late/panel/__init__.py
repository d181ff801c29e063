"""The panel: real sets of detections on which every late rule is ranked."""
