"""What the transforms share about pixel values: rounding them back to a dtype, and what to pad with."""

from collections.abc import Mapping, Sequence

import numpy as np

from fusion_heads.data.manifest import MASKS
from fusion_heads.errors import InputError

Fill = Mapping[str, float | Sequence[float]]  # modality -> one value, or one for each channel as the files are read


def as_dtype(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind != "f" and values.dtype != dtype:
        limits = np.iinfo(dtype)
        values = values.round().clip(limits.min, limits.max)
    return values.astype(dtype)


def padding_for(name: str, image: np.ndarray, fill: Fill) -> np.ndarray | None:
    """The value [C] of pixels that lie outside a frame, or None where a transform's own 8-bit value will do.

    That value is far outside the range of a 16-bit sensor, so such a one gets its frame's mean.
    """
    if name in fill:
        if np.size(fill[name]) not in (1, image.shape[2]):
            raise InputError(f"fill has {fill[name]} for {name}, which has {image.shape[2]} channel(s).")
        return as_dtype(np.resize(np.array(fill[name], float), image.shape[2]), image.dtype)
    if name in (MASKS, "maps"):
        return np.zeros(image.shape[2], image.dtype)
    if image.dtype == np.uint8:
        return None
    return as_dtype(image.mean(axis=(0, 1), dtype=float), image.dtype)
