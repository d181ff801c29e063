"""From raw modalities to the network's input, as the reader, the test pipeline and the preprocessor do it.

Images are [H, W, C] in fp32 until they are stacked.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from mmdet.datasets.transforms import LoadAnnotations, Pad, Resize
from torch import Tensor

from fusion_heads.data.io.images import read_array
from fusion_heads.data.registration import camera, shrinking
from fusion_heads.errors import InputError
from fusion_heads.models.datasets.transforms.geometry import Registered
from fusion_heads.models.datasets.transforms.loading import LoadModalities, PackModalities
from fusion_heads.models.datasets.transforms.pixels import padding_for
from fusion_heads.models.export.operators import size_of

_ONE = 2048  # in the fixed-point weights with which OpenCV resizes 8-bit images


class PreparedInput(NamedTuple):
    inputs: Tensor  # [1, C, H, W]
    limits: Tensor  # [4] what boxes are clipped to: width, height, width, height
    to_original: Tensor  # [4] what boxes are multiplied by to undo the resizing


def geometric_steps(transforms: list[Any]) -> list[Registered]:
    """The steps of a test pipeline that change pixels. One that the graph cannot repeat is refused."""
    steps = [step for step in transforms if type(step) is Registered]
    for step in transforms:
        if type(step) not in (Registered, LoadModalities, LoadAnnotations, PackModalities) or getattr(
            step, "fault", None
        ):
            raise _not_exportable(step)
    for step in (inner for registered in steps for inner in registered.transforms.transforms):
        is_bilinear_resize = type(step) is Resize and (step.interpolation, step.backend) == ("bilinear", "cv2")
        is_constant_pad = type(step) is Pad and step.padding_mode == "constant"
        if not (is_bilinear_resize or is_constant_pad):
            raise _not_exportable(step)
    return steps


def _not_exportable(step: Any) -> InputError:
    return InputError(
        f"The test pipeline's {type(step).__name__} cannot be exported as it is set up. "
        "An exported pipeline may hold a bilinear Resize and a constant Pad."
    )


def preprocess(
    raw: dict[str, Tensor], formats: dict[str, dict[str, Any]], steps: list[Registered], preprocessor: Any
) -> PreparedInput:
    """`raw` has each modality as [1, H, W, C], with colour in RGB order."""
    images = {name: _as_read(image, formats[name]) for name, image in raw.items()}
    if len(images) > 1:  # joining them makes the runtime refuse modalities of different sizes
        parts = torch.cat(list(images.values()), dim=2).split([formats[name]["channels"] for name in images], dim=2)
        images = dict(zip(images, parts, strict=True))

    size = size_of(next(iter(images.values())), 1, 0)
    to_original = torch.ones(2, dtype=torch.float64)
    for registered in steps:
        fills = {name: _fill(name, image, formats[name], registered) for name, image in images.items()}
        for step in registered.transforms.transforms:
            if isinstance(step, Resize):
                new_size = _resized_size(step, size)
                images = {name: _resized(own, size, new_size, formats[name]["dtype"]) for name, own in images.items()}
                to_original = size.double() / new_size.double()
            else:
                new_size = _padded_size(step, size)
                images = {name: _padded(own, new_size - size, step, fills[name]) for name, own in images.items()}
            size = new_size

    planes = []
    for name, sensor in preprocessor.sensors.items():
        if name not in images:  # a late member shares its input with the others, and never reads their channels
            planes.append(next(iter(images.values()))[..., [0] * len(sensor["mean"])])
        elif sensor.get("bgr_to_rgb"):
            planes.append(images[name][..., [2, 1, 0]])
        else:
            planes.append(images[name])
    inputs = (torch.cat(planes, dim=2).permute(2, 0, 1) - preprocessor.sensor_mean) / preprocessor.sensor_std
    right, bottom = (_rounded_up(size, preprocessor.pad_size_divisor) - size).unbind()
    margins: Any = (0, right, 0, bottom)
    return PreparedInput(F.pad(inputs[None], margins), size.float().repeat(2), to_original.float().repeat(2))


def _as_read(raw: Tensor, pixel_format: dict[str, Any]) -> Tensor:
    """What `read_array` gives. It is asked for the order of the channels, so that the two cannot differ."""
    channels, dtype = pixel_format["channels"], pixel_format["dtype"]
    numbered = np.arange(channels, dtype=dtype).reshape(1, 1, -1)
    order = read_array("", numbered, channels, dtype, bands=pixel_format.get("bands")).ravel().astype(int).tolist()
    image = raw[0] if order == sorted(order) else raw[0][..., order]
    if "registration" not in pixel_format:
        return image
    return _rounded(_registered(image, pixel_format["registration"]), dtype)


def _registered(image: Tensor, registration: Any) -> Tensor:
    """As `data.registration.warp`."""
    extent, matrix = camera(registration)
    side, matrix = shrinking(matrix, extent)
    planes = image.permute(2, 0, 1)[None]
    if side > 1:
        planes = F.avg_pool2d(planes, side)
    width, height = np.array(extent) // side
    to_unit_square = np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])
    inverse = torch.tensor(to_unit_square @ np.linalg.inv(matrix), dtype=torch.float32)
    # Rows and columns are stored apart, and the runtime spreads them into the grid, which would be megabytes.
    xs, ys = (torch.arange(length)[:, None] for length in registration["frame"])
    points = (xs * inverse[:, 0])[None] + (ys * inverse[:, 1] + inverse[:, 2])[:, None]  # [H, W, 3]
    grid = points[None, ..., :2] / points[None, ..., 2:]
    mean = planes.mean(dim=3, keepdim=True).mean(dim=2, keepdim=True)
    return (F.grid_sample(planes - mean, grid, align_corners=False) + mean)[0].permute(1, 2, 0)


def _resized_size(step: Resize, size: Tensor) -> Tensor:
    """Width and height, in double precision as mmcv works them out."""
    if step.scale:
        target = torch.tensor(step.scale)
    else:
        target = (size.double() * torch.tensor(step.scale_factor, dtype=torch.float64) + 0.5).long()
    if not step.keep_ratio:
        return target
    factor = torch.minimum(target.max().double() / size.max().double(), target.min().double() / size.min().double())
    return (size.double() * factor + 0.5).long()


def _resized(image: Tensor, size: Tensor, new_size: Tensor, dtype: str) -> Tensor:
    """OpenCV's bilinear resizing, with its roundings. Without them, one 8-bit value in eight is off by one."""
    left, right, across = _taps(size[0], new_size[0])
    top, bottom, down = _taps(size[1], new_size[1])
    across, down = across[:, None], down[:, None, None]
    if dtype != "uint8":
        rows = image.index_select(1, left) * (1 - across) + image.index_select(1, right) * across
        return _rounded(rows.index_select(0, top) * (1 - down) + rows.index_select(0, bottom) * down, dtype)

    across, down = (across * _ONE).round(), (down * _ONE).round()
    rows = image.index_select(1, left) * ((_ONE - across) / 2**4) + image.index_select(1, right) * (across / 2**4)
    rows = rows.floor()
    upper = (rows.index_select(0, top) * ((_ONE - down) / 2**16)).floor()
    lower = (rows.index_select(0, bottom) * (down / 2**16)).floor()
    return ((upper + lower + 2) / 4).floor()


def _taps(length: Tensor, new_length: Any) -> tuple[Tensor, Tensor, Tensor]:
    """For each new pixel along one axis, the old ones before and after it, and the weight of the one after."""
    places = ((torch.arange(new_length).double() + 0.5) * (length.double() / new_length.double()) - 0.5).float()
    before = places.floor()
    last = (length - 1).float()
    return before.clamp(min=0).long(), torch.minimum(before + 1, last).long(), places - before


def _padded_size(step: Pad, size: Tensor) -> Tensor:
    if step.pad_to_square:
        size = size.max().repeat(2)
    if step.size_divisor is not None:
        return _rounded_up(size, step.size_divisor)
    return size if step.size is None else torch.maximum(size, torch.tensor(step.size))


def _fill(name: str, image: Tensor, pixel_format: dict[str, Any], registered: Registered) -> Tensor | None:
    """What `padding_for` gives. If that differs between a dark and a bright frame, it is the frame's mean."""
    channels, dtype = pixel_format["channels"], pixel_format["dtype"]
    dark, bright = (padding_for(name, np.full((1, 1, channels), level, dtype), registered.fill) for level in (0, 1))
    if dark is None or bright is None:
        return None
    if np.array_equal(dark, bright):
        return torch.tensor(dark.astype(np.float32))
    return _rounded(image.mean(dim=0).mean(dim=0), dtype)


def _padded(image: Tensor, margin: Tensor, step: Pad, fill: Tensor | None) -> Tensor:
    if fill is None:  # `Registered` pads three channels at a time, so the step's own three values repeat
        fill = torch.tensor(np.resize(step.pad_val["img"], int(image.shape[2])), dtype=torch.float32)
    margins: Any = (0, 0, 0, margin[0], 0, margin[1])
    return F.pad(image - fill, margins) + fill


def _rounded_up(size: Tensor, divisor: int) -> Tensor:
    return torch.div(size + divisor - 1, divisor, rounding_mode="trunc") * divisor


def _rounded(image: Tensor, dtype: str) -> Tensor:
    return image if np.dtype(dtype).kind == "f" else image.round()
