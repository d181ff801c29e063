"""Cards, label readers, the manifest, the table of detections and generated scenes. No torch."""

import os
from pathlib import Path


def data_folder() -> Path:
    """Where prepared datasets and downloads are kept."""
    return Path(os.environ.get("FUSION_HEADS_DATA") or "data")
