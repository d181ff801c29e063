"""The RGB detector, scored again by the masks. mim test takes a checkpoint of rgb_r18.py."""

_base_ = "early_binary_r18.py"

model = dict(type="LateFusion", members=dict(rgb=dict(streams=[["rgb"]])), rule="context")
