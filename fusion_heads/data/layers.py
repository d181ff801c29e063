"""Packed masks: [H, W, planes] of uint16, in which bit k of plane p is the layer with the number 16 p + k + 1.

The classes are the first layers, so a class's layer number is its category id.
"""

import math

import numpy as np

BITS = 16


def planes_for(layers: int) -> int:
    return math.ceil(layers / BITS)


def add_layer(packed: np.ndarray, number: int, mask: np.ndarray) -> None:
    """Set the layer's bit wherever `mask` [H, W] is true."""
    plane, bit = divmod(number - 1, BITS)
    np.bitwise_or(packed[..., plane], np.uint16(1 << bit), out=packed[..., plane], where=mask)


def unpacked(packed: np.ndarray) -> dict[int, np.ndarray]:
    """Layer number -> [H, W] bool, for each layer that is not empty. One plane may be given as [H, W]."""
    masks = {}
    for plane, bits in enumerate(np.moveaxis(np.atleast_3d(packed), 2, 0)):
        present = int(np.bitwise_or.reduce(bits, axis=None))
        for bit in range(BITS):
            if (present >> bit) & 1:
                masks[BITS * plane + bit + 1] = (bits & (1 << bit)) != 0
    return masks
