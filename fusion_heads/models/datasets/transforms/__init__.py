"""The steps of a pipeline. A frame's modalities travel as `images`: name -> [H, W, C]."""

from typing import Any

Results = dict[str, Any]  # what MMDetection's transforms pass from one to the next
