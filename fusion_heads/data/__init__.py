"""Cards, label readers, the manifest, the table of detections and generated scenes. No torch."""
