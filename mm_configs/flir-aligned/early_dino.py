_base_ = "../_base_/recipes/flir_aligned_dino_r50.py"

model = dict(streams=[["rgb", "thermal"]])
