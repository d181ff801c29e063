"""The RGB detector, scored again by the masks. mim test takes a checkpoint of rgb_r50.py."""

_base_ = "early_binary_r50.py"

model = dict(type="LateFusion", members=dict(rgb=dict(streams=[["rgb"]])), rule="context")
