"""The values that COCO labels and COCO results share, in the forms that exporters write them."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from fusion_heads.data.io.annotations.label import turned_bounds
from fusion_heads.errors import InputError
from fusion_heads.structures.boxes import from_xywh
from fusion_heads.structures.names import ImageId

MAX_ID_LENGTH = 500  # an array of ids is as wide as its longest
MALFORMED = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
)  # JSON of another structure raises these
_FLAGS = {"": False, "none": False, "false": False, "no": False, "true": True, "yes": True}
# Detectron2's BoxMode, by number and by name.
_BOX_MODES = {"0": "XYXY_ABS", "1": "XYWH_ABS", "4": "XYWHA_ABS"}


def image_id(value: Any) -> ImageId:
    """A whole number or text. pandas writes 1 as 1.0."""
    if isinstance(value, str) and len(value) <= MAX_ID_LENGTH:
        return value
    if type(value) in (int, float) and value == int(value) and abs(value) < 2**63:
        return int(value)
    raise ValueError(f"an id is a whole number, or text of up to {MAX_ID_LENGTH} characters")


def image_ids(values: list[Any]) -> np.ndarray:
    """[N] whole numbers or, if any id is text, text."""
    if not set(map(type, values)) <= {int}:
        values = [image_id(value) for value in values]
        if any(isinstance(value, str) for value in values):
            return np.array(values, dtype=str)
    return np.array(values, dtype=np.int64)


def category_ids(values: list[Any]) -> np.ndarray:
    numbers = np.array(values, dtype=np.float64).reshape(len(values))
    if not ((np.abs(numbers) < 2**53) & (numbers == np.floor(numbers))).all():
        raise ValueError("a category id is a whole number")
    return numbers.astype(np.int64)


def flag(value: Any) -> bool:
    """Some exporters write a flag as text, and neither "0" nor "false" is set."""
    if not isinstance(value, str):
        return bool(value)
    text = value.strip().casefold()
    return _FLAGS[text] if text in _FLAGS else bool(float(text))


def corners(rows: list[dict[str, Any]]) -> np.ndarray:
    """[N, 4] each row's `bbox`. A turned box gives the upright box around it."""
    values = [_upright(row) if "bbox_mode" in row or "attributes" in row else row["bbox"] for row in rows]
    with np.errstate(over="ignore", invalid="ignore"):  # the readers refuse what is not finite, by its row
        return from_xywh(np.array(values, dtype=np.float64).reshape(len(rows), 4))


def refuse_labelme(path: Path, content: Any) -> None:
    if isinstance(content, dict) and "shapes" in content:
        raise InputError(
            f"{path}: is a labelme file, which is not read. Export the folder as COCO JSON, as labelme2coco does."
        )


def _upright(row: dict[str, Any]) -> list[float]:
    """x, y, w and h, under Detectron2's `bbox_mode` and CVAT's `rotation`."""
    stated = str(row.get("bbox_mode", 1)).removeprefix("BoxMode.").removesuffix(".0")
    mode, values = _BOX_MODES.get(stated, stated), [float(value) for value in row["bbox"]]
    attributes = row.get("attributes")
    degrees = float(attributes.get("rotation") or 0) if isinstance(attributes, dict) else 0.0
    if mode == "XYWH_ABS":
        x, y, width, height = values
    elif mode == "XYXY_ABS":
        x, y, right, bottom = values
        width, height = right - x, bottom - y
    elif mode == "XYWHA_ABS":
        centre_x, centre_y, width, height, degrees = values
        x, y = centre_x - width / 2, centre_y - height / 2
    else:
        raise ValueError(f"bbox_mode {stated[:40]} is not in pixels")
    if not degrees or width < 0 or height < 0:
        return [x, y, width, height]
    left, top, right, bottom = turned_bounds((x, y, x + width, y + height), math.radians(degrees))
    return [round(side, 9) for side in (left, top, right - left, bottom - top)]
