"""The steps of a pipeline. A frame's modalities travel as `images`: name -> [H, W, C]."""
